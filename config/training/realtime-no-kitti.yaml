# Makes models/realtime-no-kitti.safetensors. No KITTI frame is trained on, used as a texture, or
# used to choose the checkpoint.
steps: 24000
batch: 48
echo: 2
learning_rate: 0.004
validate_every: 4000
sources:
  - name: nyu_train
    share: 0.42
    hold_out: 50
    validate: ["random:50", "random:500", "golden:500"]
  - {name: rooms, share: 0.16}
  - {name: streets, share: 0.42}
