# RetinaNet on ResNet-50, with torchvision's head and loss.
ingest:
  image_size: 800
enhance:
  use: "off"
augment:
  paste: 0.0
  stretch: 0.25
  mosaic: 0.0
anchors:
  strides: [8, 16, 32, 64, 128]
train:
  backbone: resnet50.tv_in1k
  frozen_layers: 11
  width: 256
  network: {neck: fpn, head: retinanet}
  nms: plain
  epochs: 26
  optimizer: sgd
  learning_rate: 0.01
  decay_at: [0.62, 0.85]
  weight_decay: 0.0001
