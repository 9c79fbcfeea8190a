# MSPN at its published size and with its published inputs, for a GPU and the full NYU set.
# It has never been run to the end. First: depth-completion monocular DATA/nyudepthv2/train \
#     -o DATA/maps/nyudepthv2/train
network: mspn
steps: 200000
batch: 8
crop: [224, 288]
optimiser: adamw
learning_rate: 0.001
weight_decay: 0.01
validate_every: 5000
options: {samples: [10, 25, 50, 100, 200, 400, 700], focus: false, maps: maps}
architecture:
  stems: [48, 16, 16]
  encoder: [64, 128, 320, 512]
  depths: [3, 6, 38, 3]
  expansions: [4, 4, 4, 4]
  decoder: [320, 128, 64, 64, 64]
  keys: 64
  raw: true
  alignment: none
sources:
  - name: nyudepthv2/train
    share: 1
    hold_out: 300
    validate: ["random:5", "random:50", "random:500"]
