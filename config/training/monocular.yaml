# models/monocular.safetensors, sized for one CPU core. The frozen backbone runs once a frame.
network: monocular
steps: 1500
batch: 24
crop: [96, 128]
learning_rate: 0.002
weight_decay: 0.1
validate_every: 500
sources:
  - name: nyu_train
    share: 0.88
    hold_out: 50
    validate: ["random:5", "random:50", "random:500"]
  - {name: kitti_train_stereo, share: 0.07, outdoor: true}
  - {name: kitti_train_accumulated, share: 0.05, outdoor: true, hold_out: 8}
