# Accuracy over latency: longer training, no compression, and test-time augmentation with flips.
augment:
  mosaic: 0.8
train:
  epochs: 60
  width: 96
  weight_decay: 0.1
prune:
  ratio: 0.0
  int8: false
  mirrors: true
