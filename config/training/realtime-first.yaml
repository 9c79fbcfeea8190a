# The first stage of models/realtime.safetensors: a new network learns to use the image.
steps: 450
batch: 12
crop: [128, 160]
learning_rate: 0.003
weight_decay: 0.02
sources:
  - {name: nyu_train, share: 1, plain: 1, hold_out: 50, validate: ["random:500"]}
