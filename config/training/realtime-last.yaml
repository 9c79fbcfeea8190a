# The third stage of models/realtime.safetensors: larger crops. Start it from the
# weights of realtime.yaml.
steps: 1400
batch: 8
crop: [160, 224]
learning_rate: 0.0007
weight_decay: 0.02
paste: 0
validate_every: 1400
sources:
  - name: nyu_train
    share: 1.6
    plain: 0.9
    hold_out: 50
    validate: ["random:50", "random:500"]
  - {name: streets, share: 0.10}
  # These two drives come with denser truth below, where part of one is held out.
  - {name: kitti_train_scans, share: 0.06, outdoor: true, leave_out: ["0009_", "odom04_"]}
  - {name: kitti_train_stereo, share: 0.11, outdoor: true}
  - name: kitti_train_accumulated
    share: 0.15
    outdoor: true
    hold_out: 8
    validate: ["beams:64", "beams:16"]
