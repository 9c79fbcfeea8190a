# The first stage of models/mspn.safetensors, sized for one CPU core.
network: mspn
steps: 9000
batch: 4
crop: [64, 64]
optimiser: muon-fan-in
learning_rate: 0.002
weight_decay: 0.05
validate_every: 1500
options: {samples: [50, 150, 300, 500, 500, 500, 800], crops: 2}
sources:
  - {name: nyu_train, share: 1, hold_out: 50, validate: ["random:500"]}
