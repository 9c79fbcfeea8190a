# models/realtime-no-kitti.safetensors, from random weights. Sized for one CPU core.
architecture:
  widths: [32, 64, 96, 128]
  down: [1, 2, 3]
  up: [1, 2]
  detail: 48
  finish: 1
  hints: true
steps: 6400
batch: 16
crop: [128, 160]
optimiser: muon-fan-in
learning_rate: 0.002
weight_decay: 0.1
paste: 0.2
validate_every: 1600
options:
  choices: {nyu_train: 3, rooms: 2, streets: 2}
  sparser: 0.3
sources:
  - name: nyu_train
    share: 0.66
    plain: 0.75
    hold_out: 50
    validate: ["random:50", "random:500"]
  - {name: rooms, share: 0.14}
  - {name: streets, share: 0.20}
