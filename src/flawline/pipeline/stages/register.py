"""Stage 8: log the pipeline run to MLflow, register the bundle, and apply the release gate."""

from pathlib import Path

from flawline.config.params import RegisterParams
from flawline.evaluation.gate import find_unmet_targets, find_violations, get_target_rates
from flawline.pipeline.graph import BUNDLE_DIRECTORY, REGISTRATION_FILE
from flawline.structures.records import read_records
from flawline.tracking.packaging import register_bundle
from flawline.tracking.registration import Registration
from flawline.tracking.registry import CHALLENGER, record_gate
from flawline.tracking.runs import publish_run
from flawline.utils import console


def run_register(params: RegisterParams, evaluate_directory: Path, output_directory: Path) -> None:
    """Register the evaluated bundle and write `version.json`. A failed gate is not an error."""
    bundle_directory = evaluate_directory / BUNDLE_DIRECTORY
    records = read_records(evaluate_directory)
    run_id = publish_run(evaluate_directory, bundle_directory)
    version = register_bundle(bundle_directory, records, params.name, run_id)

    metrics = records["evaluate"].metrics
    target_rates = get_target_rates(records["evaluate"].params)
    violations = find_violations(params, metrics, target_rates)
    warnings = [] if violations else find_unmet_targets(metrics, target_rates)
    registration = Registration(
        name=params.name, version=version, run_id=run_id, violations=violations, warnings=warnings
    )
    record_gate(registration, params.model_dump_json(exclude={"name"}))
    registration.write(output_directory / REGISTRATION_FILE)

    console.stdout.print(f"Gate {registration.format_gate_result()}.")
    if violations:
        console.stdout.print(registration.format_gate_remedy())
    else:
        console.stdout.print(f"Version {version} is models:/{params.name}@{CHALLENGER}.")
