# Faster R-CNN with guided anchoring, for engine ball joints (Guo, Li, Huang and Qian).
ingest:
  image_size: 800
enhance:
  use: "on"
  chain: [{op: grey}, {op: equalize}, {op: gaussian_blur, sigma: 0.8}]
augment:
  paste: 0.0
  stretch: 0.25
  mosaic: 0.0
anchors:
  strides: [4, 8, 16, 32, 64]
train:
  backbone: resnet50.tv_in1k
  frozen_layers: 11
  width: 256
  network: {neck: fpn, head: rcnn}
  rcnn: {anchors: guided, proposals: 300, proposal_nms: [0.5, 0.6, 0.7, 0.8]}
  nms: plain
  epochs: 26
  optimizer: sgd
  learning_rate: 0.02
  decay_at: [0.62, 0.85]
  weight_decay: 0.0001
