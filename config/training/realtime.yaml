steps: 40000
batch: 48
validate_every: 5000
sources:
  - {name: nyu_train, share: 0.36, hold_out: 50, validate: ["random:50", "random:500", "golden:500"]}
  - {name: rooms, share: 0.16}
  - {name: streets, share: 0.18}
  - {name: kitti_train_scans, share: 0.10, outdoor: true, leave_out: ["0009_", "odom04_"]}
  - {name: kitti_train_stereo, share: 0.10, outdoor: true}
  - name: kitti_train_accumulated
    share: 0.10
    outdoor: true
    hold_out: 8
    validate: ["beams:64", "beams:16", "beams:4"]
