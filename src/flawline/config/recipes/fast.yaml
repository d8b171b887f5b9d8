# Latency over accuracy: prunes half of the channels, at a small loss of accuracy.
prune:
  ratio: 0.5
  spared_width: 0
  finetune_share: 0.5
  tolerance: 0.05
