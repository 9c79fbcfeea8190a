# Move gnn or gnn-baseline to roads by tuning only the last layer. Give one as --start-from.
tune: [head]
steps: 200
batch: 8
crop: [128, 192]
learning_rate: 0.003
validate_every: 100
sources:
  - {name: kitti_train_stereo, share: 1, outdoor: true}
  - name: kitti_train_accumulated
    share: 1
    outdoor: true
    hold_out: 8
    validate: ["beams:64", "beams:16"]
