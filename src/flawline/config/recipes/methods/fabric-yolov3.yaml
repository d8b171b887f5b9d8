# YOLOv3 with four scales and Softer-NMS, for defects in cotton fabric (Liu, Li, He and Yao).
ingest:
  image_size: 416
enhance:
  use: "off"
augment:
  paste: 0.0
  stretch: 0.25
  crop: 0.1
  quarter_turn: 0.25
  multi_scale: 0.25
  mosaic: 0.0
anchors:
  k: 12
  start: kmeans++
  strides: [4, 8, 16, 32]
train:
  backbone: darknet53.c2ns_in1k
  frozen_layers: 0
  width: 128
  network: {neck: yolo, head: anchor, extra_convolution: true}
  loss: {assigner: best_anchor, box: kl, box_weight: 2.0}
  nms: softer
  min_location_confidence: 0.4
  epochs: 500
  optimizer: sgd
  learning_rate: 0.001
  decay_at: [0.8, 0.9]
  weight_decay: 0.0005
evaluate:
  nms_iou: 0.5
