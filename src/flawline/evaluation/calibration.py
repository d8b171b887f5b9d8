"""Selecting a model's NMS IoU, thresholds and image quality limits, without the test split."""

from dataclasses import dataclass, replace
from itertools import compress
from pathlib import Path

from flawline.config.params import SIZE_RULE_KEYS, EvaluateParams
from flawline.data.dataset import Dataset
from flawline.evaluation.correlated_groups import find_correlated_groups
from flawline.evaluation.operating_points import TradeOff, list_operating_points
from flawline.evaluation.operating_range import OperatingRange, measure_operating_range
from flawline.evaluation.parts import PartGrouping
from flawline.evaluation.predictions import SplitPredictions
from flawline.evaluation.thresholds import select_thresholds
from flawline.evaluation.training_mode import SUPERVISED
from flawline.evaluation.verdicts import PartScores
from flawline.inference.bundle import Manifest
from flawline.inference.inspector import BundleInspector
from flawline.inference.rules import Rules
from flawline.utils.errors import FlawlineError

_NMS_IOUS = (0.3, 0.4, 0.5, 0.6, 0.7)
_NMS_MARGIN = 0.005  # mAP50 by which another IoU must beat the one that training validated with


@dataclass(frozen=True)
class Calibration:
    """The settings that evaluate selects, and the validation results behind them.

    Attributes:
        manifest: The manifest of the final bundle.
        threshold_basis: How the threshold was selected, as `ThresholdSelection.basis`.
        map50_by_nms_iou: The validation mAP50 at each NMS IoU that was tried.
        val: The predictions on the validation split, at the selected NMS IoU.
        image_scores: Their scores by image and class.
        grouping: The images' parts. Each image is one, unless `evaluate.verdict_unit` is `part`.
        trade_off: Alternative thresholds. None unless validation has good and defective parts.
        operating_range: The tolerated imaging conditions. None without the image quality check.
    """

    manifest: Manifest
    threshold_basis: str
    map50_by_nms_iou: dict[float, float]
    val: SplitPredictions
    image_scores: PartScores
    grouping: PartGrouping
    trade_off: TradeOff | None
    operating_range: OperatingRange | None


def calibrate_model(
    params: EvaluateParams,
    model_file: Path,
    pruned_manifest: Manifest,
    dataset: Dataset,
    training_mode: str,
) -> Calibration:
    """Complete `pruned_manifest` for the ONNX model in `model_file`, from train and validation.

    If `pruned_manifest.parts` is set, the thresholds are selected for parts.
    """
    _check_class_names(params, pruned_manifest.classes)
    rules = Rules(
        ignore=params.ignore,
        min_size=params.min_size,
        min_count=params.min_count,
        min_length_mm=params.min_length_mm,
        min_width_mm=params.min_width_mm,
        min_area_mm2=params.min_area_mm2,
        mm_per_pixel=params.mm_per_pixel,
    )
    manifest = replace(pruned_manifest, rules=rules)

    default_iou = params.nms_iou or pruned_manifest.nms_iou
    val_by_nms_iou = _predict_at_nms_ious(
        BundleInspector(model_file, manifest, threads=1), dataset, sorted({*_NMS_IOUS, default_iou})
    )
    map50_by_nms_iou = {iou: val.metrics_at_iou_50.map50 for iou, val in val_by_nms_iou.items()}
    nms_iou = params.nms_iou or _select_nms_iou(map50_by_nms_iou, default_iou)
    val = val_by_nms_iou[nms_iou]

    correlated_groups = find_correlated_groups(dataset, val.records)
    image_scores = PartScores.from_predictions(val, manifest, correlated_groups)
    grouping = PartGrouping.from_records(val.records, manifest.parts)
    # No threshold passes an incomplete part, so its score of 1 would only distort the selection.
    selection = select_thresholds(
        params,
        image_scores.merge_images(grouping, stop_incomplete=False),
        val.metrics_at_iou_50,
        manifest.classes,
        training_mode,
    )
    manifest = replace(
        manifest,
        nms_iou=nms_iou,
        threshold=selection.threshold,
        class_thresholds=selection.class_thresholds,
    )

    operating_range = None
    if params.frame_check:
        good_records = list(compress(val.records, ~image_scores.is_defective))
        quality_check = measure_operating_range(
            BundleInspector(model_file, manifest, threads=1),
            dataset,
            list(compress(val.records, image_scores.is_defective)),
            params.target_escape_rate,
            good_records=[] if training_mode == SUPERVISED else good_records,
        )
        operating_range = quality_check.operating_range
        manifest = replace(manifest, quality_limits=quality_check.limits)
    return Calibration(
        manifest=manifest,
        threshold_basis=selection.basis,
        map50_by_nms_iou=map50_by_nms_iou,
        val=val,
        image_scores=image_scores,
        grouping=grouping,
        trade_off=list_operating_points(
            params, image_scores.merge_images(grouping), manifest.thresholds
        ),
        operating_range=operating_range,
    )


def _predict_at_nms_ious(
    inspector: BundleInspector, dataset: Dataset, nms_ious: list[float]
) -> dict[float, SplitPredictions]:
    """Return the validation predictions at each of `nms_ious`, from one pass of the network."""
    records = dataset.get_records("val")
    predictions_by_image = dataset.map_pixels(
        lambda image: inspector.detect_at_nms_thresholds(image, nms_ious, with_polygons=False),
        records,
    )
    return {
        iou: SplitPredictions(
            records,
            inspector.manifest.classes,
            [predictions[index] for predictions in predictions_by_image],
        )
        for index, iou in enumerate(nms_ious)
    }


def _select_nms_iou(map50_by_nms_iou: dict[float, float], default_iou: float) -> float:
    """Return the IoU with the highest mAP50, after adding _NMS_MARGIN to `default_iou`'s."""
    adjusted_map50 = dict(map50_by_nms_iou)
    adjusted_map50[default_iou] += _NMS_MARGIN
    return max(adjusted_map50, key=lambda iou: adjusted_map50[iou])


def _check_class_names(params: EvaluateParams, classes: list[str]) -> None:
    """Raise FlawlineError if a per-class setting in `params` names a class not in `classes`."""
    for key in ("class_escape_rates", "min_size", "min_count", *SIZE_RULE_KEYS):
        if unknown_names := getattr(params, key).keys() - set(classes):
            raise FlawlineError(
                f"evaluate.{key} names {min(unknown_names)!r}, which is not a class of the model. "
                f"Use one of: {', '.join(classes)}."
            )
