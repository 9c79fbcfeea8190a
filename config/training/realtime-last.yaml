# The last stage of models/realtime.safetensors: larger crops, many of them enlarged. Start it
# from the weights of realtime.yaml.
steps: 7000
batch: 8
crop: [192, 256]
optimiser: muon-fan-in
learning_rate: 0.0005
weight_decay: 0.1
paste: 0.1
seed: 2
validate_every: 1750
options:
  choices:
    nyu_train: 2
    rooms: 2
    streets: 2
    kitti_train_scans: 2
    kitti_train_stereo: 3
    kitti_train_accumulated: 3
  sparser: 0.6
  zoomed: 0.7
  teacher: [nyu_train]
sources:
  - name: nyu_train
    share: 0.53
    plain: 0.75
    hold_out: 50
    validate: ["random:50", "random:500", "golden:500"]
  - {name: rooms, share: 0.06}
  - {name: streets, share: 0.09}
  # These two drives come with denser truth below, where part of one is held out.
  - {name: kitti_train_scans, share: 0.05, outdoor: true, leave_out: ["0009_", "odom04_"]}
  - {name: kitti_train_stereo, share: 0.11, outdoor: true}
  - name: kitti_train_accumulated
    share: 0.16
    outdoor: true
    hold_out: 8
    validate: ["beams:64", "beams:16"]
