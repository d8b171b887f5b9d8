"""The summary that `flawline run` prints: the test metrics, the gate and the next commands."""

import json
import shlex
import shutil
import sys
from pathlib import Path
from typing import Any

from flawline.pipeline import graph
from flawline.tracking.local_store import is_remote_store
from flawline.tracking.registration import Registration
from flawline.utils import console

_RANKING_METRICS = {  # each is printed only if it is defined
    "map50": "mAP50",
    "map50_95": "mAP50-95",
    "image_ap": "Image AP",
    "image_auroc": "Image AUROC",
}


def print_run_summary(data: str) -> None:
    """Print the results of the workspace's latest run, whose `ingest.data` is `data`."""
    metrics = json.loads((graph.REPORTS / graph.METRICS_FILE).read_bytes())
    registration = Registration.read(graph.ARTIFACTS / "register" / graph.REGISTRATION_FILE)
    is_synthetic = metrics["synthetic"]

    data_name = "the synthetic sample" if is_synthetic else data
    console.stdout.print(f"\nTest metrics on {data_name}", style="bold")
    unit_note = ", by part" if metrics.get("verdict_unit") == "part" else ""
    rows = {
        "Training mode": metrics["training_mode"],
        **{
            title: f"{metrics[name]:.3f}"
            for name, title in _RANKING_METRICS.items()
            if metrics.get(name) is not None
        },
        "Escapes": _format_rate(metrics, "escape_rate") + unit_note,
        "False rejects": _format_rate(metrics, "false_reject_rate") + unit_note,
        "Latency": f"{metrics['latency_ms']:.2f} ms",
        "Gate": registration.format_gate_result(),
        "Report": (graph.REPORTS / graph.REPORT_FILE).resolve(),
    }
    for name, value in rows.items():
        console.stdout.print(f"  {name:<15}{value}")
    if registration.violations:
        console.stdout.print(f"\n{registration.format_gate_remedy()}")

    console.stdout.print("\nNext", style="bold")
    for command in _list_next_commands(registration, data, is_synthetic):
        console.stdout.print(f"  {command}")


def _format_rate(metrics: dict[str, Any], name: str) -> str:
    """Return the rate `name` in percent, with its confidence interval if it has one."""
    rate = console.format_percent(metrics.get(name))
    if metrics.get(f"{name}_low") is None:
        return rate
    low = console.format_percent(metrics[f"{name}_low"])
    high = console.format_percent(metrics.get(f"{name}_high"))
    return f"{rate}  (95% interval: {low} to {high})"


def _list_next_commands(registration: Registration, data: str, is_synthetic: bool) -> list[str]:
    commands = []
    if not shutil.which("flawline"):
        commands.append(f"source {shlex.quote(str(Path(sys.prefix, 'bin', 'activate')))}")
    images = str(graph.ARTIFACTS / "ingest" / graph.SAMPLE_DIRECTORY) if is_synthetic else data
    if not Path(images).is_dir():
        images = "IMAGES"
    # The version is named explicitly, because another run or user may move the challenger alias.
    commands.append(f"flawline predict {registration.uri} {shlex.quote(images)} --draw annotated")
    if not registration.violations:
        commands.append(f"flawline promote {registration.version}")
    if not is_remote_store():
        commands.append("flawline ui")
    if is_synthetic:
        commands.append("flawline run --data PATH_TO_YOUR_IMAGES")
    return commands
