# Fit the uncertainty alone, with only those KITTI frames that the other stages held out: on the
# rest, the network errs less than it will on a new road. Start it from realtime-last.yaml's weights.
tune: [head.error]
steps: 500
batch: 10
crop: [160, 224]
learning_rate: 0.001
paste: 0
seed: 3
validate_every: 500
options: {sparser: 0.6, zoomed: 0.7}
sources:
  - {name: nyu_train, share: 0.4, plain: 0.75, hold_out: 50}
  - {name: rooms, share: 0.08}
  - {name: streets, share: 0.17}
  - name: kitti_train_accumulated
    share: 0.35
    outdoor: true
    leave_out:
      - "04_"
      - 2011_09_26_drive_0009_sync_00000
      - 2011_09_26_drive_0009_sync_00001
      - 2011_09_26_drive_0009_sync_00002
      - 2011_09_26_drive_0009_sync_00003
