# SSD on VGG16, with torchvision's head and loss.
ingest:
  image_size: 320
enhance:
  use: "off"
augment:
  paste: 0.0
  stretch: 0.25
  mosaic: 0.0
anchors:
  strides: [8, 16, 32, 64, 128]
train:
  backbone: vgg16.tv_in1k
  frozen_layers: 4
  width: 256
  network: {neck: direct, head: ssd}
  nms: plain
  epochs: 120
  optimizer: sgd
  learning_rate: 0.002
  decay_at: [0.67, 0.92]
  weight_decay: 0.0005
