# The last stage of models/mspn.safetensors: larger crops, and every density. Start it from the
# weights of mspn.yaml.
network: mspn
steps: 120
batch: 3
crop: [128, 160]
learning_rate: 0.0007
weight_decay: 0.02
seed: 1
validate_every: 120
options: {samples: [4, 20, 80, 300, 500, 500, 500, 800]}
sources:
  - name: nyu_train
    share: 1
    hold_out: 50
    validate: ["random:5", "random:50", "random:500"]
