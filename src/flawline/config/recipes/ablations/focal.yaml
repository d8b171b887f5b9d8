# Cross-entropy, focal or multi-scale focal loss (endcap-yolov4).
bce: {train: {loss: {presence: bce}}}
focal: {train: {loss: {presence: focal}}}
multiscale-focal: {train: {loss: {presence: multiscale_focal}}}
