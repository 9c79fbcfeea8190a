# The KITTI variant at its published size, for a GPU and the full set. It has never been run to
# the end. First: depth-completion monocular DATA/kitti_depth/train -o DATA/maps/kitti_depth/train
network: mspn
steps: 300000
batch: 4
crop: [256, 1216]
optimiser: adamw
learning_rate: 0.001
weight_decay: 0.01
validate_every: 5000
options: {focus: false, maps: maps}
architecture:
  stems: [48, 16, 16]
  encoder: [64, 128, 320, 512]
  depths: [3, 6, 38, 3]
  expansions: [4, 4, 4, 4]
  decoder: [320, 128, 64, 64, 64]
  keys: 64
  raw: true
  alignment: none
  outliers: true
  working_pixels: 600000
sources:
  - name: kitti_depth/train
    share: 1
    outdoor: true
    hold_out: 200
    validate: ["beams:4", "beams:16", "beams:64"]
