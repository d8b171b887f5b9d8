"""The SVM baseline, which reads the grey image and has no network."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import box_iou, roi_align

from flawline.imaging.preprocess import convert_to_batch
from flawline.models.box_ops import clip_boxes
from flawline.models.heads.base import FeatureExtractor, Head
from flawline.models.outputs import DecodedOutput
from flawline.models.priors import FeaturePyramid, generate_priors, get_image_box
from flawline.models.spec import DetectorSpec
from flawline.structures.sample import Sample
from flawline.structures.target import Target

_ORIENTATION_COUNT = 8
_CELL_SIZE = 4  # in pixels
_POOLED_SIZE = 4  # histograms along each side of a window
_LOGIT_SCALE = 3.0  # converts a distance from the decision boundary to a logit

_TOTAL_NEGATIVES = 30_000
_MAX_POSITIVES_PER_SAMPLE = 8
_POSITIVE_IOU = 0.6
_NEGATIVE_IOU = 0.3
_BACKGROUND_LABEL = -1


class SvmHead(Head):
    """Scores the gradient histograms of sliding windows with one linear SVM for each class."""

    gradient_filters: Tensor  # (orientations, 1, 3, 3)

    def __init__(self, spec: DetectorSpec, level_channels: dict[int, int]) -> None:
        super().__init__(spec)
        self.classification_only = spec.classification_only
        self.window_shapes = {level.stride: level.anchors for level in spec.levels}
        sobel_x = torch.tensor([[-1.0, 0, 1], [-2, 0, 2], [-1, 0, 1]])
        orientations = torch.arange(_ORIENTATION_COUNT)[:, None, None, None]
        angles = orientations * 2 * math.pi / _ORIENTATION_COUNT
        filters = angles.cos() * sobel_x + angles.sin() * sobel_x.T
        self.register_buffer("gradient_filters", filters, persistent=False)
        self.cls_pred = nn.Linear((_ORIENTATION_COUNT + 1) * _POOLED_SIZE**2, len(spec.classes))

    def forward(self, pyramid: FeaturePyramid) -> DecodedOutput:
        windows = self._generate_windows(pyramid)
        features = torch.stack(
            [self._pool_window_features(image[None], windows) for image in pyramid[1]]
        )
        scores = (_LOGIT_SCALE * self.cls_pred(features)).sigmoid()
        return DecodedOutput(boxes=windows.expand(features.shape[0], -1, -1), scores=scores)

    def get_class_layers(self) -> list[nn.Module]:
        return [self.cls_pred]

    @torch.no_grad()
    def fit(
        self,
        extract_features: FeatureExtractor,
        samples: Iterable[Sample],
        sample_count: int,
        targets: Sequence[Target],
        rng: np.random.Generator,
    ) -> None:
        from sklearn.svm import LinearSVC  # the import takes a second, and only this head needs it

        max_negatives = math.ceil(_TOTAL_NEGATIVES / sample_count)
        windows_by_sample = [
            self._sample_windows(extract_features, sample, max_negatives, rng) for sample in samples
        ]
        features, labels = map(np.concatenate, zip(*windows_by_sample, strict=True))
        mean = features.mean(axis=0)
        std = features.std(axis=0) + 1e-3
        for label in range(self.cls_pred.out_features):
            is_positive = labels == label
            if is_positive.any() and not is_positive.all():
                svm = LinearSVC(C=0.1, dual=False, tol=1e-2)
                svm.fit((features - mean) / std, is_positive)
                weight = svm.coef_[0] / std
                bias = svm.intercept_[0] - weight @ mean
            else:
                weight = np.zeros_like(mean)
                bias = 1.0 if is_positive.all() else -1.0
            self.cls_pred.weight[label] = torch.from_numpy(weight)
            self.cls_pred.bias[label] = float(bias)

    def _generate_windows(self, pyramid: FeaturePyramid) -> Tensor:
        """Return the boxes (A, 4) of the sliding windows, which have the anchors' shapes."""
        image_box = get_image_box(pyramid)
        if self.classification_only:
            return image_box[None]
        levels = {stride: pyramid[1][..., ::stride, ::stride] for stride in self.window_shapes}
        return clip_boxes(generate_priors(levels, self.window_shapes).boxes, image_box)

    def _pool_window_features(self, image: Tensor, windows: Tensor) -> Tensor:
        """Return the features (A, F) of `windows` (A, 4) in `image` (1, 1, H, W)."""
        padded = functional.pad(image, (1, 1, 1, 1), "replicate")
        gradients = functional.conv2d(padded, self.gradient_filters).relu()
        cells = functional.avg_pool2d(torch.cat([gradients, image], 1), _CELL_SIZE)
        pooled = roi_align(cells, [windows], _POOLED_SIZE, 1 / _CELL_SIZE, 2, aligned=True)
        return (pooled.flatten(1) + 1e-4).sqrt()

    def _sample_windows(
        self,
        extract_features: FeatureExtractor,
        sample: Sample,
        max_negatives: int,
        rng: np.random.Generator,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the features (S, F) and labels (S,) of random positive and negative windows."""
        pyramid = extract_features(torch.tensor(convert_to_batch(sample.image[None])))
        target_boxes = torch.from_numpy(sample.target.boxes)
        windows = torch.cat([target_boxes, self._generate_windows(pyramid)])
        # A column of zeros for the background, because a good part has no boxes.
        ious = np.pad(box_iou(windows, target_boxes).numpy(), ((0, 0), (0, 1)))
        max_ious = ious.max(axis=1)
        labels = np.append(sample.target.labels, _BACKGROUND_LABEL)[ious.argmax(axis=1)]
        labels[max_ious < _NEGATIVE_IOU] = _BACKGROUND_LABEL
        positives = rng.permutation(np.flatnonzero(max_ious >= _POSITIVE_IOU))
        negatives = rng.permutation(np.flatnonzero(max_ious < _NEGATIVE_IOU))
        indices = [*positives[:_MAX_POSITIVES_PER_SAMPLE], *negatives[:max_negatives]]
        return self._pool_window_features(pyramid[1], windows[indices]).numpy(), labels[indices]
