# A pruned YOLOv3 with attention and a fourth head, for cover glass (Wu, Cheng, Shao and Yang).
ingest:
  image_size: 416
enhance:
  use: "off"
augment:
  paste: 0.0
  stretch: 0.25
  mosaic: 0.0
anchors:
  k: 12
  start: random
  strides: [4, 8, 16, 32]
train:
  backbone: darknet53.c2ns_in1k
  frozen_layers: 0
  width: 128
  network: {neck: yolo, head: anchor, attention: true}
  loss: {assigner: best_anchor, box: squared, box_weight: 2.0}
  nms: plain
  epochs: 500
  pieces: 8
  optimizer: adam
  learning_rate: 0.001
  weight_decay: 0.0
  sparsity: 0.0001
prune:
  ratio: 0.25
  spared_width: 0
  layer_ratio: 0.25
