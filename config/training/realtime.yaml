steps: 100000
batch: 48
echo: 2
learning_rate: 0.004
validate_every: 4000
sources:
  - name: nyu_train
    share: 0.35
    hold_out: 50
    validate: ["random:50", "random:500", "golden:500"]
  - {name: rooms, share: 0.17}
  - {name: streets, share: 0.21}
  # These two drives come with denser truth below, where part of one is held out.
  - {name: kitti_train_scans, share: 0.09, outdoor: true, leave_out: ["0009_", "odom04_"]}
  - {name: kitti_train_stereo, share: 0.10, outdoor: true}
  - name: kitti_train_accumulated
    share: 0.08
    outdoor: true
    hold_out: 8
    validate: ["beams:64", "beams:16", "beams:4"]
