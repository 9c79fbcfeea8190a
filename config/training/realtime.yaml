# The second stage of models/realtime.safetensors. Start it from realtime-no-kitti.
network: realtime
architecture:
  widths: [32, 64, 96, 128]
  down: [1, 2, 3]
  up: [1, 2]
  detail: 48
  finish: 1
  hints: true
  mimic: 32
steps: 40000
batch: 10
crop: [160, 224]
optimiser: muon-fan-in
learning_rate: 0.0014
weight_decay: 0.1
seed: 1
validate_every: 2000
options:
  choices:
    nyu_train: 2
    rooms: 2
    streets: 2
    kitti_train_scans: 2
    kitti_train_stereo: 3
    kitti_train_accumulated: 3
  sparser: 0.35
  teacher: [nyu_train]
sources:
  - name: nyu_train
    share: 0.54
    plain: 0.6
    hold_out: 50
    validate: ["random:50", "random:500"]
  - {name: rooms, share: 0.08}
  - {name: streets, share: 0.11}
  # These two drives come with denser truth below, where part of one is held out.
  - {name: kitti_train_scans, share: 0.05, outdoor: true, leave_out: ["0009_", "odom04_"]}
  - {name: kitti_train_stereo, share: 0.09, outdoor: true}
  - name: kitti_train_accumulated
    share: 0.13
    outdoor: true
    hold_out: 8
    validate: ["beams:64", "beams:16"]
