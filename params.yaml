format: 1                     # format version of this file

ingest:
  data: sample.yaml           # a directory, a zip archive or an s3:// prefix, or sample.yaml for synthetic images
  unlabelled: stop            # handling of images that have no annotation and are not marked as good: stop, good or skip
  classes: {}                 # rename, merge or drop classes, such as {Scratch: scratch, dust: null}
  group_by: null              # what identifies an image's part: folder, or a regular expression on the image's path
  given_splits: true          # use the data set's split lists or split directories, if it has any
  val_share: 0.2              # fraction of the parts in the validation split, unless the data set defines that split
  test_share: 0.2             # fraction of the parts in the test split, unless the data set defines that split
  image_size: null            # longer side of the model's input, a multiple of 32; null selects a size or tiling
  seed: 0

enhance:
  use: auto                   # whether the model uses the chain: on, off, or auto, which train decides on validation
  chain: [{op: clahe, clip_limit: 2.0, grid: 4, block: null}] # steps in order, such as clahe, equalize, gaussian_blur, median_blur or gamma

augment:
  flip_horizontal: 0.5        # probability of a horizontal flip
  flip_vertical: 0.5          # probability of a vertical flip
  quarter_turn: 0.0           # probability of a 90-degree rotation
  rotation: 0.0               # maximum random rotation in degrees; it enlarges the boxes of elongated defects
  scale: 0.1                  # maximum change of scale, as a fraction
  multi_scale: 0.0            # maximum change of a batch's input size, as a fraction
  stretch: 0.75               # maximum further change of width and of height, as a fraction, when training on crops
  crop: 0.02                  # maximum translation, as a fraction of the image's side
  exposure: 0.15              # maximum change of brightness and of contrast, as a fraction
  saturation: 0.3             # maximum change of saturation, as a fraction; for colour images
  hue: 5.0                    # maximum hue shift in degrees; for colour images
  lighting: 0.2               # probability of a larger change of brightness and contrast, after Mosaic and CutMix
  lighting_factor: 1.6        # maximum factor of the lighting change
  blur: 0.1                   # probability of a Gaussian blur
  blur_sigma: 1.0             # maximum standard deviation of the blur, in pixels of the resized image
  gaussian_noise: 0.15        # probability of Gaussian noise
  noise_sigma: 4.0            # maximum standard deviation of the noise, in grey levels
  salt_and_pepper: 0.0        # probability of salt-and-pepper noise
  salt_and_pepper_share: 0.002 # fraction of the pixels that salt-and-pepper noise replaces
  mosaic: 0.5                 # probability of Mosaic, which combines four images
  cutmix: 0.0                 # probability of CutMix, which pastes a rectangle from another image
  paste: 0.5                  # probability of pasting a defect onto a good part, when training on crops
  unmixed_finish: 0.2         # final fraction of the epochs that runs without Mosaic and CutMix

anchors:
  k: 9                        # number of k-means clusters of box sizes; they determine the pyramid levels and priors
  start: kmeans++             # k-means initialization: kmeans++, farthest or random
  shapes: []                  # anchor sizes in pixels of the resized image, such as [[12, 16]]; [] uses the clusters
  strides: []                 # pyramid level strides, which get equally many clusters; [] derives them from the clusters
  seed: 0

train:
  epochs: 40
  max_steps: null             # limit on the optimizer steps, rounded up to whole epochs
  batch_size: 16
  pieces: 1                   # gradient accumulation steps per batch; more steps need less memory
  optimizer: muon             # muon, sgd or adam
  momentum: 0.9
  learning_rate: 0.002
  decay_at: []                # fractions of the training at which the learning rate is divided by 10; [] decays linearly
  weight_decay: 0.05
  sparsity: 0.0               # L1 penalty on the batch-norm scales, by which prune ranks the channels
  backbone: mobilenetv4_conv_small.e2400_r224_in1k # a timm model with features at strides 4 to 32
  backbone_weights: pretrained # pretrained (downloaded once), random, or a local or s3:// file with the timm weights
  frozen_layers: 1            # number of the backbone's first convolutions that are frozen, unless its weights are random
  start_from: null            # a bundle or models:/ name to warm-start from; its backbone and width override these params
  anomaly: auto               # an anomaly model of the good parts: on, off, or auto for up to 20 defective train images
  anomaly_backbone: convnext_atto.d2_in1k # its timm model; unless backbone_weights is pretrained, train.backbone is used instead
  width: 64                   # channels of the neck
  nms: vote                   # vote averages overlapping boxes by score, softer by variance; plain keeps the best box
  min_location_confidence: 0.0 # with softer, the minimum confidence in a box's edges
  device: auto
  mixed_precision: true       # train in 16 bits on a GPU, and on a CPU that has bfloat16
  seed: 0
  network:
    neck: narrow              # narrow, yolo, pan, fpn, fusion or direct
    head: distance            # one of distance, anchor, rcnn, ssd, retinanet, svm, contours, anomaly
    activation: null          # mish replaces the backbone's activation function; null keeps it
    attention: false          # squeeze-and-excitation after each stage of the backbone
    extra_convolution: false  # an additional convolution after the backbone
    dropblock: 0.0            # fraction of the backbone's features that DropBlock drops in training
  loss:
    assigner: task_aligned    # task_aligned, best_anchor or multi_anchor; only the distance and anchor heads use `loss`
    presence: bce             # loss for defect versus background: bce, focal or multiscale_focal
    alpha: 0.6                # weight of the positives in the focal losses
    gamma: 2.0                # exponent with which the focal losses down-weight easy examples
    box: ciou                 # ciou, diou, giou, iou, squared, or kl, which also learns each edge's variance
    box_weight: 5.0
    class_weight: 1.0         # weight of the anchor head's class loss, relative to its objectness loss
  rcnn:
    anchors: fixed            # fixed or guided; only the rcnn head uses `rcnn`
    proposals: 1000           # region proposals per image, after NMS
    samples: 512              # regions sampled per image in a training step
    proposal_nms: [0.7]       # IoU threshold of the proposals' NMS; validation selects one if there are several
    hidden: 1024              # units of the first hidden layer
    second_hidden: 1024       # units of the second hidden layer; 0 omits it
    classifier: softmax       # softmax, or amf: an additive margin, with weights from each class's F-measure
    amf_scale: 30.0
    amf_margin: 0.35

prune:
  ratio: 0.4                  # fraction of the channels to prune; 0 disables channel pruning
  spared_width: 128           # layers with at most this many channels are not pruned: they are cheap and sensitive
  layer_ratio: 0.0            # fraction of the backbone's residual blocks to prune
  finetune_share: 0.25        # length of the fine-tuning after pruning, as a fraction of train.epochs
  int8: true                  # try INT8 quantization of weights and activations
  mirrors: false              # test-time augmentation with the flips of augment: more accurate, up to 4 times slower
  tolerance: 0.01             # maximum total drop in validation mAP50, and maximum rise in the false-reject rate

evaluate:
  threshold: null             # minimum score at which a defect fails a part; null selects it on validation
  target_escape_rate: 0.05    # fraction of the defective parts that may pass
  target_false_reject_rate: 0.05 # fraction of the good parts that may fail; escapes of separable defects take priority
  escape_cost: null           # cost of an escape relative to a false reject; if set, the threshold minimizes the cost
  defective_share: null       # fraction of defective parts in production, for escape_cost; null uses validation's
  by_class: false             # select a separate threshold for each class
  class_escape_rates: {}      # per-class target escape rates, such as {crack: 0.0}
  nms_iou: null               # IoU threshold of non-maximum suppression; null selects it on validation
  ignore: []                  # regions in which defects are ignored, such as [[0, 0, 40, 1080]], in image pixels
  min_size: {}                # per class, the minimum longer side in pixels of a defect that fails a part
  min_count: {}               # per class, the minimum number of defects that fails a part
  mm_per_pixel: null          # size of an image pixel on the part; if set, defects get a length, a width and an area
  min_length_mm: {}           # per class, the minimum length of a defect that fails a part; needs mm_per_pixel
  min_width_mm: {}            # per class, the minimum width of a defect that fails a part; needs mm_per_pixel
  min_area_mm2: {}            # per class, the minimum area of a defect that fails a part; needs mm_per_pixel
  verdict_unit: image         # what thresholds and error rates count: image, or part, as ingest.group_by identifies it
  images_per_part: null       # a part with fewer images never passes; null uses the most common count in the data
  frame_check: true           # image quality check: an occluded image, or untested conditions, give the verdict error

register:
  name: flawline              # name of the model in the MLflow registry
  min_map50: 0.05             # minimum test mAP50, if defined; a version must meet every limit here to become challenger
  max_escape_rate: null       # null uses evaluate.target_escape_rate; 1.0 disables the limit
  max_false_reject_rate: null # null uses evaluate.target_false_reject_rate; 1.0 disables the limit
  max_latency_ms: null
  use_bounds: false           # apply the limits to the 95% confidence bounds instead of the point estimates
