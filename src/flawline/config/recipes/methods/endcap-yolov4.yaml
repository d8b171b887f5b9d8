# YOLOv4 with a multi-scale focal loss, for cracks on motor end caps (Wan, Ye and Liu).
ingest:
  image_size: 608
enhance:
  use: "on"
  chain: [{op: clahe, grid: 13}]
augment:
  paste: 0.0
  stretch: 0.25
  gaussian_noise: 0.25
  salt_and_pepper: 0.25
  salt_and_pepper_share: 0.02
anchors:
  start: farthest
  strides: [8, 16, 32]
train:
  backbone: cspdarknet53.ra_in1k
  frozen_layers: 0
  width: 128
  network: {neck: pan, head: anchor, activation: mish, dropblock: 0.05}
  loss: {assigner: multi_anchor, presence: multiscale_focal, alpha: 0.6, gamma: 2.0, box_weight: 0.07}
  nms: plain
  epochs: 10000
  max_steps: 10000
  optimizer: sgd
  momentum: 0.95
  learning_rate: 0.002
  decay_at: [0.8, 0.9]
  weight_decay: 0.005
