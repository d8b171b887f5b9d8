"""The imaging conditions that a model tolerates, and the limits that enforce them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np
from pydantic import BaseModel, Field
from scipy.special import logit

from flawline.data.dataset import Dataset, ImageRecord
from flawline.evaluation.predictions import subsample_records
from flawline.evaluation.quality_fit import fit_bounds, fit_classifier
from flawline.imaging.degradation import OCCLUSIONS, Degradation
from flawline.inference.image_statistics import ImageStatistics, compute_statistics
from flawline.inference.inspector import BundleInspector
from flawline.inference.quality import CellModel, QualityLimits
from flawline.structures.boxes import compute_areas
from flawline.utils.parallel import map_images

Transform = Callable[[np.ndarray, np.random.Generator], np.ndarray]

_MAX_SIZE_RATIO = 1.25  # by which an image's side may differ from those of the training images
_MIN_CELL_DEVIATION = 0.03
_OCCLUSION_REPEAT_COUNT = 2
_MIN_DEFECTIVE_IMAGES = 8  # fewer cannot show that the model tolerates a condition
# The median change of a good image's logit under a tolerated condition, as a fraction of the
# distance from the median good image to the threshold.
_MAX_SCORE_SHIFT = 0.25
_MAX_ADDED_REJECT_FRACTION = 0.1  # of the good images, under a tolerated condition

# Limits on the unaltered images, which are read once.
_MAX_CLEAN_PIXELS = 1_000_000_000
_MAX_CLEAN_IMAGES = 4000
# Limits on each of the samples that are processed again under every condition.
_MAX_DEGRADED_PIXELS = 20_000_000
_MAX_DEFECTIVE_IMAGES = 64
_UNSEEN_DEFECT_FACTOR = 3.0  # widens the bounds for a part that fails anyway
_MAX_GOOD_IMAGES = 32
_MAX_PASSABLE_IMAGES = 160


class ConditionResult(BaseModel, serialize_by_alias=True):
    """The effect of one simulated condition.

    Attributes:
        condition: Its description.
        tolerated: Whether the model still detects defects under it.
        escape_count: The defective validation images that pass without the image quality check,
            or None if this was not measured.
        error_rate: The fraction of the images that would otherwise pass which the check rejects.
    """

    condition: str
    tolerated: bool
    escape_count: int | None = Field(serialization_alias="missed_count")
    error_rate: float


class OperatingRange(BaseModel):
    """The most severe tolerated value of each field of `Degradation`, and all the results.

    `defective_count` is the number of defective validation images that were inspected.
    `good_count` is that of the good ones, which are used only if there are too few defective ones.
    """

    defective_count: int
    good_count: int = 0
    min_gain: float
    max_gain: float
    min_contrast: float
    max_blur: float
    max_noise: float
    conditions: list[ConditionResult]


@dataclass(frozen=True)
class QualityCheckFit:
    """The image quality check's `limits` for the bundle, and the range that they enforce."""

    limits: QualityLimits
    operating_range: OperatingRange


@dataclass(frozen=True)
class ToleranceResult:
    """A model's results on degraded defective images.

    Attributes:
        escape_counts: The number of images that pass, by the name of each measured condition.
        tolerated: The tolerated conditions, starting with the unaltered one.
    """

    escape_counts: dict[str, int]
    tolerated: list[Degradation]


def list_degradations(scale: float) -> list[Degradation]:
    """Return the conditions to measure, for a model that resizes its input by `scale`.

    The blurs below are in pixels of the resized image, and are converted to the camera's pixels.
    """

    def convert_sigma(sigma: float) -> float:
        return round(sigma / scale, 1)

    def create_blur(sigma: float, **other_changes: float) -> Degradation:
        camera_sigma = convert_sigma(sigma)
        return Degradation(blur_x=camera_sigma, blur_y=camera_sigma, **other_changes)

    fractions = (0.8, 0.65, 0.5, 0.35, 0.2)
    blur_axes = ("blur_x", "blur_y")
    return [
        *(Degradation(gain=gain) for gain in (*fractions, 1.25, 1.5, 2, 3)),
        *(Degradation(contrast=contrast) for contrast in fractions),
        *(Degradation(noise=sigma) for sigma in (2, 4, 8, 12, 20)),
        *(
            Degradation(**{axis: convert_sigma(sigma)})
            for axis, sigma in product(blur_axes, (1, 2.5))
        ),
        *map(create_blur, (0.6, 1, 1.5, 2.5, 4)),
        *(create_blur(sigma, noise=noise) for sigma, noise in product((1, 2, 4), (2, 4, 8))),
        *(create_blur(sigma, noise=noise) for sigma, noise in ((3, 6), (8, 3), (8, 5))),
        *(Degradation(noise=3, **{axis: convert_sigma(4)}) for axis in blur_axes),
        *(
            Degradation(noise=noise, **{name: fraction})
            for name, fraction, noise in product(("gain", "contrast"), (0.65, 0.35), (4, 8))
        ),
        Degradation(gain=0.65, contrast=0.65),
        create_blur(1, gain=0.65),
        create_blur(0.6, gain=0.8, contrast=0.8, noise=2),
        create_blur(1, gain=0.65, contrast=0.65, noise=4),
    ]


def measure_operating_range(
    inspector: BundleInspector,
    dataset: Dataset,
    defective_records: list[ImageRecord],
    target_escape_rate: float,
    good_records: list[ImageRecord],
) -> QualityCheckFit:
    """Find the conditions that the model tolerates, and fit the image quality check to them.

    Args:
        inspector: The model with its thresholds, and without an image quality check.
        dataset: Its train and validation images define the unaltered condition.
        defective_records: The defective validation images.
        target_escape_rate: The increase in the escape rate that a tolerated condition may cause.
        good_records: The good validation images, for `find_stable_conditions` if there are too few
            `defective_records`. Empty for a model whose scores do not respond to good images.
    """
    records = dataset.get_records("train") + dataset.get_records("val")
    clean_records = subsample_records(records, _MAX_CLEAN_PIXELS, _MAX_CLEAN_IMAGES)
    statistics = dataset.map_pixels(
        lambda image: compute_statistics(dataset.preprocessing(image)), clean_records
    )
    passable_indices = _find_passable_indices(clean_records)
    cell_model = _fit_cell_model([statistics[index] for index in passable_indices])
    clean_features = np.array(list(map(cell_model.create_feature_vector, statistics)))
    passable_features = clean_features[passable_indices]

    defective_sample = _select_sample(defective_records, _MAX_DEFECTIVE_IMAGES)
    defective_images = list(map(dataset.read_image, defective_sample))
    scale = _compute_median_scale(dataset, records)
    degradations = list_degradations(scale)
    good_images = []
    if len(defective_images) < _MIN_DEFECTIVE_IMAGES <= len(good_records):
        good_images = list(map(dataset.read_image, _select_sample(good_records, _MAX_GOOD_IMAGES)))
        tolerance = find_stable_conditions(inspector, good_images, defective_images, scale)
    else:
        tolerance = find_tolerated_conditions(
            inspector, defective_images, degradations, target_escape_rate
        )

    passable_sample = _select_sample(
        [clean_records[index] for index in passable_indices], _MAX_PASSABLE_IMAGES
    )
    features = _compute_condition_features(dataset, passable_sample, cell_model, degradations)
    tolerated_names = set(map(str, tolerance.tolerated))
    accepted = [rows for name, rows in features.items() if name in tolerated_names]
    rejected = [rows for name, rows in features.items() if name not in tolerated_names]
    is_in_sample = np.isin(
        [record.offset for record in clean_records], [record.offset for record in passable_sample]
    )
    width_range, height_range = _compute_size_ranges(records).tolist()
    fail_bounds = fit_bounds(clean_features, accepted)
    if good_images:  # too few defective images show how far a defect moves the features
        fail_bounds = {
            name: [minimum / _UNSEEN_DEFECT_FACTOR, maximum * _UNSEEN_DEFECT_FACTOR]
            for name, (minimum, maximum) in fail_bounds.items()
        }
    limits = QualityLimits(
        width_range,
        height_range,
        pass_bounds=fit_bounds(passable_features, accepted),
        fail_bounds=fail_bounds,
        cells=cell_model,
        classifier=fit_classifier(clean_features, accepted, rejected, np.flatnonzero(is_in_sample)),
    )

    conditions = [
        ConditionResult(
            condition=name,
            tolerated=name in tolerated_names,
            escape_count=tolerance.escape_counts.get(name),
            error_rate=_compute_error_rate(limits, rows),
        )
        for name, rows in {str(Degradation()): passable_features, **features}.items()
    ]
    operating_range = _summarize_range(
        tolerance.tolerated, len(defective_images), len(good_images), conditions
    )
    return QualityCheckFit(limits, operating_range)


def find_tolerated_conditions(
    inspector: BundleInspector,
    defective_images: list[np.ndarray],
    degradations: list[Degradation],
    target_escape_rate: float,
) -> ToleranceResult:
    """Inspect `defective_images` under `degradations`, from the mildest to the most severe.

    A condition is tolerated if every milder one is, and if it raises the escape rate by at most
    `target_escape_rate`. With too few images, only the unaltered condition is tolerated.
    """

    def count_escapes(degradation: Degradation) -> int:
        sizes = [image.size for image in defective_images]
        results = map_images(lambda image: inspector(degradation(image)), defective_images, sizes)
        return sum(result.verdict == "pass" for result in results)

    unaltered = Degradation()
    escape_counts = {str(unaltered): count_escapes(unaltered)}
    tolerated = [unaltered]
    if len(defective_images) < _MIN_DEFECTIVE_IMAGES:
        return ToleranceResult(escape_counts, tolerated)

    max_escape_count = escape_counts[str(unaltered)] + target_escape_rate * len(defective_images)
    rejected: list[Degradation] = []
    for degradation in _sort_by_severity(degradations):
        if any(map(degradation.includes_degradation, rejected)):
            continue
        escape_count = count_escapes(degradation)
        escape_counts[str(degradation)] = escape_count
        if escape_count <= max_escape_count:
            tolerated.append(degradation)
        else:
            rejected.append(degradation)
    return ToleranceResult(escape_counts, tolerated)


def find_stable_conditions(
    inspector: BundleInspector,
    good_images: list[np.ndarray],
    defective_images: list[np.ndarray],
    scale: float,
) -> ToleranceResult:
    """Return the mild conditions under which the scores of `good_images` neither rise nor fall.

    That is weaker evidence than detected defects, so only the mildest conditions of
    `list_degradations(scale)` are candidates. Each also requires that every milder one is
    tolerated, and that no more of `defective_images`, which may be empty, pass.
    """
    manifest = inspector.manifest

    def compute_margins(images: list[np.ndarray], degradation: Degradation) -> np.ndarray:
        """Return the logit of each image's score minus that of its threshold; below 0 passes."""

        def compute_margin(image: np.ndarray) -> float:
            prediction = inspector.detect_defects(degradation(image), with_polygons=False)
            scores = manifest.compute_class_scores(prediction)
            logits = logit(np.clip([scores, manifest.thresholds], 1e-4, 1 - 1e-4))
            return float((logits[0] - logits[1]).max())

        return np.array(list(map_images(compute_margin, images, [image.size for image in images])))

    def count_escapes(degradation: Degradation) -> int:
        return int((compute_margins(defective_images, degradation) < 0).sum())

    sigma = round(0.6 / scale, 1)
    bounds = [Degradation(gain, 0.8, sigma, sigma, noise=4) for gain in (0.8, 1.25)]
    candidates = [
        degradation
        for degradation in list_degradations(scale)
        if any(bound.includes_degradation(degradation) for bound in bounds)
    ]
    unaltered = Degradation()
    baseline = compute_margins(good_images, unaltered)
    max_shift = _MAX_SCORE_SHIFT * -np.median(baseline)
    max_reject_fraction = (baseline >= 0).mean() + _MAX_ADDED_REJECT_FRACTION
    escape_counts = {str(unaltered): count_escapes(unaltered)}
    tolerated = [unaltered]
    rejected: list[Degradation] = []
    for degradation in _sort_by_severity(candidates):
        if any(map(degradation.includes_degradation, rejected)):
            continue
        margins = compute_margins(good_images, degradation)
        escape_counts[str(degradation)] = count_escapes(degradation)
        is_stable = (
            np.median(np.abs(margins - baseline)) <= max_shift
            and (margins >= 0).mean() <= max_reject_fraction
            and escape_counts[str(degradation)] <= escape_counts[str(unaltered)]
        )
        (tolerated if is_stable else rejected).append(degradation)
    return ToleranceResult(escape_counts if defective_images else {}, tolerated)


def _sort_by_severity(degradations: list[Degradation]) -> list[Degradation]:
    """Return `degradations` in an order in which each follows all the milder ones."""
    return sorted(
        degradations,
        key=lambda degradation: sum(map(degradation.includes_degradation, degradations)),
    )


def _compute_condition_features(
    dataset: Dataset,
    records: list[ImageRecord],
    cell_model: CellModel,
    degradations: list[Degradation],
) -> dict[str, np.ndarray]:
    """Return the feature vectors (images, F) of `records` under each degradation and occlusion."""
    images = list(map(dataset.read_image, records))

    def compute_features(transform: Transform, repeat_count: int = 1) -> np.ndarray:
        def compute_row(index: int) -> np.ndarray:
            image = transform(images[index % len(images)], np.random.default_rng(index))
            statistics = compute_statistics(dataset.preprocessing(image))
            return cell_model.create_feature_vector(statistics)

        pixel_counts = [image.size for image in images] * repeat_count
        return np.array(list(map_images(compute_row, range(len(pixel_counts)), pixel_counts)))

    features = {
        str(degradation): compute_features(partial(_apply_degradation, degradation))
        for degradation in degradations
    }
    for name, occlusion in OCCLUSIONS.items():
        features[name] = compute_features(occlusion, _OCCLUSION_REPEAT_COUNT)
    return features


def _apply_degradation(
    degradation: Degradation, image: np.ndarray, _rng: np.random.Generator
) -> np.ndarray:
    return degradation(image)


def _select_sample(records: list[ImageRecord], max_count: int) -> list[ImageRecord]:
    """Return a subsample of `records` that is small enough to process under every condition."""
    if not records:
        return []
    return subsample_records(records, _MAX_DEGRADED_PIXELS, max_count, _MIN_DEFECTIVE_IMAGES)


def _find_passable_indices(records: list[ImageRecord]) -> list[int]:
    """Return the indices of the images whose features are like those of a part that passes.

    They are the good images, and the half of the defective ones with the smallest defect area.
    """
    defect_fractions = np.array(
        [
            compute_areas(record.get_target().boxes).sum() / np.prod(record.size)
            for record in records
        ]
    )
    cutoff = np.median(defect_fractions[defect_fractions > 0]) if defect_fractions.any() else 0
    return np.flatnonzero(defect_fractions <= cutoff).tolist()


def _fit_cell_model(statistics: list[ImageStatistics]) -> CellModel:
    cells = np.array([image_statistics.cells for image_statistics in statistics], np.float64)
    deviations = cells.std(axis=0) + _MIN_CELL_DEVIATION
    return CellModel(cells.mean(axis=0).round(3).tolist(), deviations.round(3).tolist())


def _compute_median_scale(dataset: Dataset, records: list[ImageRecord]) -> float:
    """Return the median factor by which preprocessing resizes the width of `records`."""
    geometry = dataset.index.geometry
    scales = [geometry.get_resized_size(record.size)[0] / record.size[0] for record in records]
    return float(np.median(scales))


def _compute_size_ranges(records: list[ImageRecord]) -> np.ndarray:
    """Return the accepted image sizes as [[min width, max width], [min height, max height]]."""
    sizes = [record.size for record in records]
    min_size = np.min(sizes, axis=0) / _MAX_SIZE_RATIO
    max_size = np.max(sizes, axis=0) * _MAX_SIZE_RATIO
    return np.rint([min_size, max_size]).astype(int).T


def _compute_error_rate(limits: QualityLimits, features: np.ndarray) -> float:
    """Return the fraction of `features` (images, F) that `limits` reject for a passing part."""
    return float(np.mean([bool(limits.check_features(row, part_fails=False)) for row in features]))


def _summarize_range(
    tolerated: list[Degradation],
    defective_count: int,
    good_count: int,
    conditions: list[ConditionResult],
) -> OperatingRange:
    return OperatingRange(
        defective_count=defective_count,
        good_count=good_count,
        min_gain=min(degradation.gain for degradation in tolerated),
        max_gain=max(degradation.gain for degradation in tolerated),
        min_contrast=min(degradation.contrast for degradation in tolerated),
        max_blur=max(min(degradation.blur_x, degradation.blur_y) for degradation in tolerated),
        max_noise=max(degradation.noise for degradation in tolerated),
        conditions=conditions,
    )
