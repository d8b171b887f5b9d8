# Image processing without learning: thresholding, morphology and contours.
enhance:
  use: "on"
  chain:
    - {op: gain, factor: 1.2, offset: 10.0}
    - {op: clahe}
    - {op: adaptive_threshold, radius: 15, margin: 30}
    - {op: opening}
    - {op: closing, radius: 3}
    - {op: sobel}
train:
  network: {head: contours}
