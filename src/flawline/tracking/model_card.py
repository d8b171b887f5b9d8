"""The model card of a registered version: its purpose, test metrics and lineage."""

import re
import textwrap

from flawline.evaluation.training_mode import get_training_mode
from flawline.inference.bundle import Manifest
from flawline.structures.records import StageRecord
from flawline.utils.console import format_percent


def format_model_card(
    manifest: Manifest, records: dict[str, StageRecord], lineage: dict[str, str]
) -> str:
    """Return the card as Markdown, within the 5,000 characters of an MLflow description."""
    ingest = records["ingest"]
    evaluate = records["evaluate"]
    metrics = evaluate.metrics
    split_sizes = ", ".join(
        f"{counts['images']} {split}" for split, counts in ingest.details["counts"].items()
    )
    image_kind = "synthetic images" if ingest.tags["synthetic"] == "true" else "images"
    unit = "image"
    if manifest.parts:
        unit = f"part of at least {manifest.parts.min_image_count} images"
    rows = {
        "Training mode": get_training_mode(records),
        "Classes": _format_code_span(", ".join(manifest.classes)),
        "Data": f"{split_sizes} {image_kind} from {_format_code_span(ingest.params['data'])}",
        "Threshold": f"{metrics['threshold']:.3f}: {evaluate.details['basis']}",
        "Error rates": f"by {unit}",
        "Test escapes (95% interval)": _format_rate(metrics, "escape_rate"),
        "Test false rejects (95% interval)": _format_rate(metrics, "false_reject_rate"),
        **{
            f"Test {title}": f"{metrics[name]:.3f}" if name in metrics else "undefined"
            for name, title in (("image_ap", "image AP"), ("map50", "mAP50"))
        },
        "Latency": f"{metrics['latency_ms']:.2f} ms on the CPU that evaluated it",
        **{key.replace("_", " ").capitalize(): f"`{value}`" for key, value in lineage.items()},
    }
    scope = "only these classes"
    if manifest.anomaly_label is not None:
        scope = "these classes, where `anomaly` is any region unlike the good parts"
    return "\n".join(
        [
            "A Flawline surface-defect detector. For an image of a part, it returns the verdict "
            "pass, fail or error, and a box around each defect.",
            "",
            *(f"- **{name}:** {value}" for name, value in rows.items()),
            "",
            "The metrics apply to the camera, illumination and parts of its data set, and it "
            f"detects {scope}. Its run has the params, and the report as "
            "`evaluate/report.html`.",
            "",
        ]
    )


def _format_rate(metrics: dict[str, float], name: str) -> str:
    """Return the rate `name` in percent, with its confidence interval if it has one."""
    keys = (f"{name}_low", f"{name}_high")
    bounds = [format_percent(metrics[key]) for key in keys if key in metrics]
    rate = format_percent(metrics.get(name))
    return f"{rate} ({' to '.join(bounds)})" if bounds else rate


def _format_code_span(text: str) -> str:
    """Return up to 1,000 characters of `text` as a code span, where no markup is interpreted."""
    text = textwrap.shorten(text, 1000)
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {text} {fence}"
