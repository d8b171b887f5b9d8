"""The charts of the report.

They contain no user-supplied text: Matplotlib may have no glyphs for it, or parse it as mathtext.
"""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

_BLUE = "#1f5fa8"
_ORANGE = "#e8690b"
_TEXT_COLOR = "#1c2530"
_COLOR_CYCLE = [_BLUE, _ORANGE, _TEXT_COLOR, "#2e8b57", "#9b59b6", "#999999"]
_RATE_TICKS = (0, 0.01, 0.05, 0.1, 0.25, 0.5, 1)


@dataclass(frozen=True)
class SplitScores:
    """The scores of a split's defective parts and of its good parts."""

    defective: np.ndarray
    good: np.ndarray


class _Panels(NamedTuple):
    """A figure with two axes side by side."""

    figure: Figure
    left: Axes
    right: Axes


def plot_anchors(
    box_sizes: np.ndarray,
    cluster_centers: np.ndarray,
    mean_iou_by_count: dict[int, float],
    selected_mean_iou: float,
    path: Path,
) -> None:
    """Save a chart of the anchor clustering to `path`.

    Args:
        box_sizes: The width and height (N, 2) of the training boxes, in pixels.
        cluster_centers: Those (K, 2) of the selected anchors.
        mean_iou_by_count: For each number of clusters, the boxes' mean IoU with their centres.
        selected_mean_iou: That of the selected anchors.
        path: The image file to write.
    """
    figure, left, right = _create_panels()
    left.plot(list(mean_iou_by_count), list(mean_iou_by_count.values()), ".-", color=_BLUE)
    left.plot(len(cluster_centers), selected_mean_iou, "o", color=_ORANGE, label="selected")
    left.set(xlabel="clusters (k)", ylabel="mean IoU")
    left.legend(loc="lower right", frameon=False)
    right.plot(*box_sizes.T, ".", color=_BLUE, alpha=0.25, markersize=3)
    right.plot(*cluster_centers.T, "o", color=_ORANGE)
    right.set(xlabel="box width (px)", ylabel="box height (px)")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path)


def plot_training(history: list[dict[str, float]], has_map: bool = True) -> bytes | None:
    """Return a PNG of the loss terms and the validation APs in `history`, by epoch.

    mAP is omitted unless `has_map`. Returns None for a model that was fitted without epochs.
    """
    if not history:
        return None
    figure, left, right = _create_panels()
    loss_labels = {
        name: name.removesuffix("_loss").replace("_", " ")
        for name in history[-1]
        if name.endswith("_loss")
    }
    _plot_history(left, history, loss_labels)
    ap_labels = {"val_map50": "mAP50", "val_map50_95": "mAP50-95"} if has_map else {}
    if any("val_image_ap" in row for row in history):
        ap_labels["val_image_ap"] = "image AP"
    _plot_history(right, history, ap_labels)
    left.set(xlabel="epoch", ylabel="training loss", ylim=(min(0, left.get_ylim()[0]), None))
    right.set(xlabel="epoch", ylabel="validation AP", ylim=(0, 1.02))
    return _encode_png(figure)


def _plot_history(axes: Axes, history: list[dict[str, float]], labels: dict[str, str]) -> None:
    """Plot each metric that `labels` maps to a legend label, at the epochs that have it."""
    axes.set_prop_cycle(color=_COLOR_CYCLE)
    for name, label in labels.items():
        points = np.array([(row["epoch"], row[name]) for row in history if name in row])
        axes.plot(*points.T, ".-", label=label)
    if labels:
        axes.legend(frameon=False)


def plot_trade_off(val: SplitScores, test: SplitScores, threshold: float) -> bytes:
    """Return a PNG of both error rates against the threshold, and against each other."""
    figure, left, right = _create_panels()
    _plot_error_rates(left, right, val, threshold, "validation", line_style=":")
    _plot_error_rates(left, right, test, threshold, "test", line_style="-")

    left.axvline(threshold, color=_TEXT_COLOR, linewidth=1)
    left.set(xlabel="threshold", ylabel="error rate", xlim=(0, 1))
    left.xaxis.set_major_locator(MaxNLocator(5))
    left.yaxis.set_major_formatter(PercentFormatter(1))
    left.legend(frameon=False, fontsize="small")

    right.set(xlabel="false-reject rate", ylabel="escape rate")
    # Square-root scales, because the useful operating points are within the first few percent.
    right.set_xscale("function", functions=(_compute_clipped_sqrt, np.square))
    right.set_yscale("function", functions=(_compute_clipped_sqrt, np.square))
    right.set(xlim=(0, 1), ylim=(0, 1), xticks=_RATE_TICKS, yticks=_RATE_TICKS)
    for axis in (right.xaxis, right.yaxis):
        axis.set_major_formatter(PercentFormatter(1, 0))
    if right.lines:
        right.legend(frameon=False, fontsize="small")
    else:
        message = "This curve needs both good and defective parts."
        right.text(0.25, 0.25, message, ha="center", color=_TEXT_COLOR)
    return _encode_png(figure)


def _plot_error_rates(
    threshold_axes: Axes,
    trade_off_axes: Axes,
    scores: SplitScores,
    threshold: float,
    split_name: str,
    line_style: str,
) -> None:
    """Plot one split's curves. A rate is omitted if the split has no parts for it."""
    thresholds = np.unique(np.concatenate([scores.defective, scores.good, [0, threshold, 1]]))
    escape_rates = _compute_pass_rates(scores.defective, thresholds)
    false_reject_rates = 1 - _compute_pass_rates(scores.good, thresholds)
    if len(scores.defective):
        label = f"escapes, {split_name}"
        threshold_axes.step(thresholds, escape_rates, line_style, color=_ORANGE, label=label)
    if len(scores.good):
        label = f"false rejects, {split_name}"
        threshold_axes.step(thresholds, false_reject_rates, line_style, color=_BLUE, label=label)
    if len(scores.defective) and len(scores.good):
        curve = np.array([false_reject_rates, escape_rates])
        trade_off_axes.plot(*curve, line_style, color=_TEXT_COLOR, label=split_name, clip_on=False)
        trade_off_axes.plot(*curve[:, thresholds == threshold], "o", color=_ORANGE, clip_on=False)


def _compute_pass_rates(scores: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """Return the fraction of `scores` below each of `thresholds`."""
    return np.searchsorted(np.sort(scores), thresholds) / max(1, len(scores))


def _compute_clipped_sqrt(rates: np.ndarray) -> np.ndarray:
    return np.sqrt(np.maximum(rates, 0))


def _create_panels() -> _Panels:
    figure = Figure(figsize=(10, 3.3), layout="constrained")
    left, right = figure.subplots(1, 2)
    for axes in (left, right):
        axes.spines[["top", "right"]].set_visible(False)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.grid(alpha=0.2)
    return _Panels(figure, left, right)


def _encode_png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=150)
    return buffer.getvalue()
