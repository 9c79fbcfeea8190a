# The second stage of models/gnn.safetensors. Start it from the weights of gnn-first.yaml.
# gnn.yaml and gnn-baseline.yaml differ only in the network, so that the two can be compared.
network: gnn
steps: 1200
batch: 8
crop: [160, 192]
learning_rate: 0.001
weight_decay: 0.02
seed: 1
validate_every: 600
sources:
  - name: nyu_train
    share: 1
    plain: 1
    hold_out: 50
    validate: ["random:100", "random:500", "golden:500", "random:3000"]
