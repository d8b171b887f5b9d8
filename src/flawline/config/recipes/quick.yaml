# A first run on new data: short training, and no pruning.
train:
  epochs: 12
prune:
  ratio: 0.0
  layer_ratio: 0.0
