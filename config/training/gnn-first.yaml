# The first stage of both models/gnn.safetensors and models/gnn-baseline.safetensors.
network: gnn-baseline
steps: 2000
batch: 12
crop: [128, 160]
learning_rate: 0.0015
weight_decay: 0.02
validate_every: 400
sources:
  - {name: nyu_train, share: 1, plain: 1, hold_out: 50, validate: ["random:500"]}
