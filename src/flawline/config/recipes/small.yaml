# Scales any method down to minutes on a CPU. Append it to one, as in endcap-yolov4+small.
ingest:
  image_size: null
train:
  backbone: mobilenetv4_conv_small.e2400_r224_in1k
  frozen_layers: 0
  width: 32
  epochs: 24
  max_steps: null
  batch_size: 16
  pieces: 1
  # The papers' optimizers, loss weights and regularizers are tuned for long schedules.
  optimizer: muon
  momentum: 0.9
  learning_rate: 0.002
  decay_at: []
  weight_decay: 0.05
  loss: {box_weight: 2.0}
  network: {activation: null, dropblock: 0.0}
  rcnn: {proposals: 64, samples: 32, hidden: 256}
