"""The anchors stage: it clusters the train split's box shapes, and derives the pyramid levels."""

import csv
from pathlib import Path

import numpy as np

from flawline.config.params import AnchorsParams
from flawline.data.dataset import Dataset
from flawline.models.anchors import cluster_shapes, compute_mean_iou, create_pyramid_levels
from flawline.models.spec import ANCHORS_FILE, Anchors
from flawline.reporting.charts import plot_anchors
from flawline.structures.boxes import get_box_sizes
from flawline.structures.records import StageRecord, get_record_directory
from flawline.utils import console

_MAX_PLOTTED_K = 12  # unless anchors.k is larger
_DEFAULT_SHAPES = np.array([[32.0, 32], [64, 64], [128, 128]])  # for the strides 8, 16 and 32
_MAX_FEW_BOX_COUNT = 20
_FEW_BOX_SCALES = (2 / 3, 1, 3 / 2)


def run_anchors(params: AnchorsParams, ingest_directory: Path, output_directory: Path) -> None:
    """Write `anchors.json`, the mean IoU for each cluster count, and a chart of the clusters."""
    shapes = _collect_box_shapes(Dataset(ingest_directory))
    cluster_inputs = _extend_shapes(shapes)
    centroids_by_k = {
        k: cluster_shapes(cluster_inputs, k, params.start, params.seed)
        for k in range(1, max(_MAX_PLOTTED_K, params.k) + 1)
    }
    centroids = np.array(params.shapes) if params.shapes else centroids_by_k[params.k]
    levels = create_pyramid_levels(centroids, params.strides)
    anchors = Anchors(clusters=centroids.round(2).tolist(), levels=levels)
    anchors.write(output_directory / ANCHORS_FILE)

    mean_iou, mean_iou_by_k, metrics = np.nan, {}, {}
    summary = "The train split has no boxes to cluster."
    if len(shapes):
        mean_iou_by_k = {k: compute_mean_iou(shapes, value) for k, value in centroids_by_k.items()}
        mean_iou = metrics["anchors.mean_iou"] = compute_mean_iou(shapes, centroids)
        summary = f"{len(centroids)} clusters fit the boxes with a mean IoU of {mean_iou:.2f}."
    chart_file = get_record_directory(output_directory, "anchors") / "clusters.png"
    plot_anchors(shapes, centroids, mean_iou_by_k, mean_iou, chart_file)
    with (output_directory / "mean_iou.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("k", "mean_iou"), *mean_iou_by_k.items()])
    StageRecord(
        stage="anchors",
        params=params.model_dump(),
        metrics=metrics,
        details={"levels": levels},
    ).write_to_output(output_directory)
    console.stdout.print(
        f"{summary} Pyramid strides: {', '.join(str(level.stride) for level in levels)}."
    )


def _extend_shapes(shapes: np.ndarray) -> np.ndarray:
    """Return the shapes (M, 2) to cluster: defaults for no `shapes`, and more sizes for a few.

    A few boxes underestimate the range of sizes, and could leave the model with a single level.
    """
    if not len(shapes):
        return _DEFAULT_SHAPES
    if len(shapes) <= _MAX_FEW_BOX_COUNT:
        return np.concatenate([scale * shapes for scale in _FEW_BOX_SCALES])
    return shapes


def _collect_box_shapes(dataset: Dataset) -> np.ndarray:
    """Return the widths and heights (N, 2) of the train split's boxes, after resizing."""
    shapes = [get_box_sizes(target.boxes) for _, target in dataset.list_resized_targets("train")]
    # The model never sees more of a long box than one tile.
    return np.minimum(np.concatenate(shapes), dataset.index.geometry.input_size)
