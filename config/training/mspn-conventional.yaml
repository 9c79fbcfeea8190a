# The mode without a monocular estimator. Start it from mspn.
network: mspn
steps: 160
batch: 4
crop: [64, 64]
learning_rate: 0.002
weight_decay: 0.02
seed: 2
validate_every: 160
options: {samples: [10, 50, 150, 300, 500, 500, 500, 800], crops: 2}
architecture: {conventional: true}
sources:
  - {name: nyu_train, share: 1, hold_out: 50, validate: ["random:200"]}
