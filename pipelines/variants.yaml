# An example for `flawline submit --sweep`: each variant is a named overlay on params.yaml.
baseline: {}
no-mosaic:
  augment: {mosaic: 0.0}
wide:
  train: {width: 96}
