"""The outputs of the heads. Each name in `Head.output_names` is an attribute of them."""

from dataclasses import dataclass

from torch import Tensor

from flawline.models.priors import Priors

_LOG_VARIANCE_RANGE = (-7.0, 3.0)  # labels are never more precise than 3% of a side
# More would turn every poor box inside a clear defect into a detection.
_MAX_DEFECTNESS = 1.0


@dataclass(frozen=True)
class DecodedOutput:
    """Candidate detections, before NMS.

    Attributes:
        boxes: (B, A, 4), as (x0, y0, x1, y1) in pixels.
        scores: (B, A, C), from 0 to 1.
        mask: (B, H / 2, W / 2), the probability of a defect, if the head predicts masks.
        anomaly_map: (B, H / 16, W / 16), from 0 to 1, if the detector has an anomaly model.
    """

    boxes: Tensor
    scores: Tensor
    mask: Tensor | None = None
    anomaly_map: Tensor | None = None


@dataclass(frozen=True)
class DenseHeadOutput:
    """One candidate for each prior, with the raw values that the assigners and losses need.

    Attributes:
        logits: (B, A, C), the class logits.
        boxes: (B, A, 4), as (x0, y0, x1, y1) in pixels.
        priors: The A priors.
        objectness_logits: (B, A, 1), if the head predicts objectness.
        variance_logits: (B, A, 4), if the head predicts the variances of the box edges.
        mask_logits: (B, H / 2, W / 2), if the head predicts masks.
        defectness_logits: (B, A, 1), the segmentation branch's correction of the class logits.
    """

    logits: Tensor
    boxes: Tensor
    priors: Priors
    objectness_logits: Tensor | None = None
    variance_logits: Tensor | None = None
    mask_logits: Tensor | None = None
    defectness_logits: Tensor | None = None

    @property
    def scores(self) -> Tensor:
        """(B, A, C), the scores of the detections. An image's score is the highest of them."""
        if self.defectness_logits is None:
            return self.class_scores
        return (self.logits + self.defectness_logits.clamp(max=_MAX_DEFECTNESS)).sigmoid()

    @property
    def mask(self) -> Tensor | None:
        """(B, H / 2, W / 2), the probability of a defect, or None without `mask_logits`."""
        return None if self.mask_logits is None else self.mask_logits.sigmoid()

    @property
    def class_scores(self) -> Tensor:
        """(B, A, C), the class probabilities times the objectness."""
        scores = self.logits.sigmoid()
        if self.objectness_logits is None:
            return scores
        return scores * self.objectness_logits.sigmoid()

    @property
    def log_variances(self) -> Tensor:
        """(B, A, 4), of the box edges in units of the priors' sides. Needs `variance_logits`."""
        assert self.variance_logits is not None
        lower, upper = _LOG_VARIANCE_RANGE
        return lower + (upper - lower) * self.variance_logits.sigmoid()

    @property
    def variances(self) -> Tensor | None:
        """(B, A, 4), of the box edges in square pixels, or None without `variance_logits`."""
        if self.variance_logits is None:
            return None
        return self.log_variances.exp() * self.priors.sizes.repeat(1, 2) ** 2


HeadOutput = DecodedOutput | DenseHeadOutput
