# Standard VGG16: conv5, two hidden layers and a softmax, on regions or on the whole image.
ingest:
  image_size: 224
enhance:
  use: "off"
augment:
  paste: 0.0
  stretch: 0.25
  mosaic: 0.0
anchors:
  strides: [16]
train:
  backbone: vgg16.tv_in1k
  frozen_layers: 4
  network: {neck: direct, head: rcnn}
  rcnn: {proposals: 300, samples: 128, hidden: 4096, second_hidden: 4096}
  nms: plain
  epochs: 200
  optimizer: sgd
  learning_rate: 0.001
  decay_at: [0.7]
  weight_decay: 0.0005
