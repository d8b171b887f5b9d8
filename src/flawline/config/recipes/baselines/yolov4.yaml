# YOLOv4: CSPDarknet53, SPP and PAN.
ingest:
  image_size: 608
enhance:
  use: "off"
augment:
  paste: 0.0
  stretch: 0.25
anchors:
  start: random
  strides: [8, 16, 32]
train:
  backbone: cspdarknet53.ra_in1k
  frozen_layers: 0
  width: 128
  network: {neck: pan, head: anchor, activation: mish, dropblock: 0.05}
  loss: {assigner: multi_anchor, box_weight: 0.07}
  nms: plain
  epochs: 10000
  max_steps: 10000
  optimizer: sgd
  momentum: 0.95
  learning_rate: 0.002
  decay_at: [0.8, 0.9]
  weight_decay: 0.0005
