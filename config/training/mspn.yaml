# The first stage of models/mspn.safetensors, sized for one CPU core.
network: mspn
steps: 1400
batch: 4
crop: [64, 64]
learning_rate: 0.003
weight_decay: 0.02
mixed_precision: true
validate_every: 1000
options: {samples: [50, 150, 300, 500, 500, 500, 800], crops: 2}
sources:
  - {name: nyu_train, share: 1, hold_out: 50, validate: ["random:500"]}
