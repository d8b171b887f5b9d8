# YOLOv3: Darknet-53 and three scales.
ingest:
  image_size: 416
enhance:
  use: "off"
augment:
  paste: 0.0
  stretch: 0.25
  mosaic: 0.0
anchors:
  start: random
  strides: [8, 16, 32]
train:
  backbone: darknet53.c2ns_in1k
  frozen_layers: 0
  width: 128
  network: {neck: yolo, head: anchor}
  loss: {assigner: best_anchor, box: squared, box_weight: 2.0}
  nms: plain
  epochs: 500
  optimizer: sgd
  learning_rate: 0.001
  decay_at: [0.8, 0.9]
  weight_decay: 0.0005
