# The mode without a monocular estimator. Start it from mspn.
network: mspn
steps: 600
batch: 4
crop: [64, 64]
optimiser: muon-fan-in
learning_rate: 0.0015
weight_decay: 0.05
seed: 2
validate_every: 600
options: {samples: [10, 50, 150, 300, 500, 500, 500, 800], crops: 2}
architecture: {conventional: true}
sources:
  - {name: nyu_train, share: 1, hold_out: 50, validate: ["random:20", "random:500"]}
