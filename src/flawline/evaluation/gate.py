"""The gate: the limits that a version's test metrics must meet for it to become the challenger."""

import math
from collections.abc import Mapping

from flawline.config.params import EvaluateParams, RegisterParams
from flawline.evaluation.decision import MIN_INDEPENDENT_PARTS

_LIMIT_KEYS = ("min_map50", "max_escape_rate", "max_false_reject_rate", "max_latency_ms")
_PART_KINDS = {"escape_rate": "defective", "false_reject_rate": "good"}


def get_target_rates(evaluate_params: Mapping[str, str | float]) -> dict[str, float]:
    """Return the target of each error rate from evaluate's stored params, or its default."""
    values = EvaluateParams().model_dump() | dict(evaluate_params)
    return {name: float(values[f"target_{name}"]) for name in _PART_KINDS}


def find_violations(
    params: RegisterParams, metrics: Mapping[str, float], target_rates: Mapping[str, float]
) -> list[str]:
    """Return a message for each limit that `metrics` violate.

    A rate whose limit in `params` is None is checked against `target_rates`, if it is known. An
    unknown metric violates any explicit limit, except a rate's limit of 1, which disables it.
    `min_map50` does not apply if evaluate measured an error rate but left mAP undefined.
    """
    is_map_undefined = "map50" not in metrics and any(name in metrics for name in target_rates)
    violations = []
    for key in _LIMIT_KEYS:
        if key == "min_map50" and is_map_undefined:
            continue
        bound_kind, _, name = key.partition("_")
        limit = getattr(params, key)
        setting = f"register.{key}"
        if limit is None and name in target_rates and name in metrics:
            limit = target_rates[name]
            setting = f"evaluate.target_{name}"
        if limit is None or (name in target_rates and limit == 1):
            continue
        if params.use_bounds and name != "latency_ms":
            name += "_bound"
        value = metrics.get(name)
        limit_text = f"the limit of {limit:g} ({setting})"
        if value is None or math.isnan(value):
            violations.append(f"{name} is unknown, so it cannot be checked against {limit_text}")
        elif bound_kind == "min" and value < limit:
            violations.append(f"{name} is {value:.4g}, which is below {limit_text}")
        elif bound_kind == "max" and value > limit:
            violations.append(f"{name} is {value:.4g}, which is above {limit_text}")
    return violations


def find_unmet_targets(
    metrics: Mapping[str, float], target_rates: Mapping[str, float]
) -> list[str]:
    """Return a message for each target that `metrics` miss, or have too few parts to assess."""
    messages = []
    for name, part_kind in _PART_KINDS.items():
        part_count = round(metrics.get(f"independent_{part_kind}_parts", 0))
        if metrics.get(name, 0) > target_rates[name]:
            messages.append(
                f"{name} is {metrics[name]:.4g}, which is above the target of "
                f"{target_rates[name]:g} (evaluate.target_{name})"
            )
        elif part_count < MIN_INDEPENDENT_PARTS:
            messages.append(
                f"not enough data for {name}: an estimate needs {MIN_INDEPENDENT_PARTS} "
                f"independent {part_kind} parts, and the test split has {part_count}"
            )
    return messages
