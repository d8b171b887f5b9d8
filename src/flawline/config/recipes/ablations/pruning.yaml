# Pruning of channels, layers or both, regardless of the loss of accuracy (glass-yolov3).
none: {prune: {ratio: 0.0, layer_ratio: 0.0, int8: false}}
channels: {prune: {ratio: 0.25, spared_width: 0, layer_ratio: 0.0, int8: false, tolerance: 1.0}}
layers: {prune: {ratio: 0.0, layer_ratio: 0.25, int8: false, tolerance: 1.0}}
both: {prune: {ratio: 0.25, spared_width: 0, layer_ratio: 0.25, int8: false, tolerance: 1.0}}
