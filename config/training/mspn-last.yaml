# The last stage of models/mspn.safetensors: larger crops, and every density. Start it from the
# weights of mspn.yaml.
network: mspn
steps: 700
batch: 3
crop: [128, 160]
optimiser: muon-fan-in
learning_rate: 0.0005
weight_decay: 0.05
seed: 1
validate_every: 700
options: {samples: [4, 20, 80, 300, 500, 500, 500, 800]}
sources:
  - name: nyu_train
    share: 1
    hold_out: 50
    validate: ["random:5", "random:50", "random:500"]
