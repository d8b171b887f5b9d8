# The focal loss's alpha and gamma (endcap-yolov4).
alpha-0.2-gamma-1: {train: {loss: {presence: multiscale_focal, alpha: 0.2, gamma: 1.0}}}
alpha-0.2-gamma-2: {train: {loss: {presence: multiscale_focal, alpha: 0.2, gamma: 2.0}}}
alpha-0.2-gamma-3: {train: {loss: {presence: multiscale_focal, alpha: 0.2, gamma: 3.0}}}
alpha-0.4-gamma-1: {train: {loss: {presence: multiscale_focal, alpha: 0.4, gamma: 1.0}}}
alpha-0.4-gamma-2: {train: {loss: {presence: multiscale_focal, alpha: 0.4, gamma: 2.0}}}
alpha-0.4-gamma-3: {train: {loss: {presence: multiscale_focal, alpha: 0.4, gamma: 3.0}}}
alpha-0.6-gamma-1: {train: {loss: {presence: multiscale_focal, alpha: 0.6, gamma: 1.0}}}
alpha-0.6-gamma-2: {train: {loss: {presence: multiscale_focal, alpha: 0.6, gamma: 2.0}}}
alpha-0.6-gamma-3: {train: {loss: {presence: multiscale_focal, alpha: 0.6, gamma: 3.0}}}
alpha-0.8-gamma-1: {train: {loss: {presence: multiscale_focal, alpha: 0.8, gamma: 1.0}}}
alpha-0.8-gamma-2: {train: {loss: {presence: multiscale_focal, alpha: 0.8, gamma: 2.0}}}
alpha-0.8-gamma-3: {train: {loss: {presence: multiscale_focal, alpha: 0.8, gamma: 3.0}}}
