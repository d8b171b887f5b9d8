stages:
  ingest:
    desc: Validate the images and annotations, and split them.
    cmd: flawline ingest
    deps:
      - ${ingest.data}
      - artifacts/fingerprint/ingest.json
    params:
      - ingest
    outs:
      - artifacts/ingest
      - splits.json:
          cache: false
          persist: true
  enhance:
    desc: Resize the images, with and without enhancement.
    cmd: flawline enhance
    deps:
      - artifacts/ingest
      - artifacts/fingerprint/enhance.json
    params:
      - enhance
    outs:
      - artifacts/enhance
  augment:
    desc: Save the augmentation policy, and preview it.
    cmd: flawline augment
    deps:
      - artifacts/ingest
      - artifacts/enhance
      - artifacts/fingerprint/augment.json
    params:
      - augment
    outs:
      - artifacts/augment
  anchors:
    desc: Cluster the box shapes into pyramid levels and priors.
    cmd: flawline anchors
    deps:
      - artifacts/ingest
      - artifacts/fingerprint/anchors.json
    params:
      - anchors
    outs:
      - artifacts/anchors
  train:
    desc: Train the detector, or resume an interrupted training.
    cmd: flawline train
    deps:
      - artifacts/ingest
      - artifacts/enhance
      - artifacts/augment
      - artifacts/anchors
      - artifacts/fingerprint/train.json
    params:
      - train
    outs:
      - artifacts/train
  prune:
    desc: Prune, fine-tune, export and quantize, within the accuracy tolerance.
    cmd: flawline prune
    deps:
      - artifacts/ingest
      - artifacts/enhance
      - artifacts/train
      - artifacts/fingerprint/prune.json
    params:
      - prune
    outs:
      - artifacts/prune
  evaluate:
    desc: Select the threshold, test the model, and write the bundle and the report.
    cmd: flawline evaluate
    deps:
      - artifacts/ingest
      - artifacts/prune
      - artifacts/fingerprint/evaluate.json
    params:
      - evaluate
    outs:
      - artifacts/evaluate
      - reports/report.html
    metrics:
      - reports/metrics.json:
          cache: false
  register:
    desc: Log the run to MLflow, register the bundle, and apply the release gate.
    cmd: flawline register
    deps:
      - artifacts/evaluate
      - artifacts/fingerprint/register.json
      - artifacts/fingerprint/registry.txt
    params:
      - register
    outs:
      - artifacts/register:
          persist: true
  fingerprint:
    desc: Hash the code and the files that DVC cannot track.
    cmd: flawline fingerprint
    always_changed: true
    outs:
      - artifacts/fingerprint:
          persist: true
plots:
  - Validation:
      x: epoch
      y:
        artifacts/train/curves.csv:
          - val_map50
          - val_map50_95
  - Loss:
      x: epoch
      y:
        artifacts/train/curves.csv:
          - class_loss
          - box_loss
  - Anchors:
      x: k
      y:
        artifacts/anchors/mean_iou.csv:
          - mean_iou
  - Precision and recall:
      x: recall
      y:
        artifacts/evaluate/precision_recall.csv:
          - precision
