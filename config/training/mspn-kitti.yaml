# The variant for LiDAR, whose samples hold outliers. Start it from mspn.
network: mspn
steps: 600
batch: 2
crop: [64, 64]
optimiser: muon-fan-in
learning_rate: 0.0015
weight_decay: 0.05
seed: 2
validate_every: 600
options: {crops: 4}
architecture: {outliers: true, working_pixels: 600000}
sources:
  - {name: kitti_train_stereo, share: 0.3, outdoor: true}
  - name: kitti_train_accumulated
    share: 0.7
    outdoor: true
    hold_out: 8
    validate: ["beams:8", "beams:64"]
