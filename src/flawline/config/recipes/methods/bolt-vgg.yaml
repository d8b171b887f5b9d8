# VGG16 with fused features and AMF-Softmax, for car bolts (Qi, Zhang, Dai, Zhang and Hu).
ingest:
  image_size: 224
enhance:
  use: "on"
  chain: [{op: gaussian_blur, sigma: 0.5}, {op: lift_part, radius: 2}]
augment:
  paste: 0.0
  stretch: 0.25
  quarter_turn: 0.25
  hue: 10.0
  mosaic: 0.0
anchors:
  strides: [16]
train:
  backbone: vgg16.tv_in1k
  frozen_layers: 4
  width: 256
  network: {neck: fusion, head: rcnn}
  rcnn: {proposals: 300, samples: 128, hidden: 4096, second_hidden: 0, classifier: amf}
  nms: plain
  epochs: 200
  optimizer: sgd
  learning_rate: 0.001
  decay_at: [0.7]
  weight_decay: 0.0005
