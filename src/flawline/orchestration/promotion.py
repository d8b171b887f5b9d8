"""`flawline promote`: check the gate's result, compare with the champion, and move the alias."""

from dataclasses import dataclass

from mlflow import MlflowClient

from flawline.api import Inspector
from flawline.config.params import RegisterParams
from flawline.data.dataset import INDEX_FILE, Dataset
from flawline.evaluation.comparison import (
    Difference,
    compare_models,
    find_excluded_kind,
    find_regressed_metric,
    select_unseen_test_images,
)
from flawline.evaluation.gate import find_unmet_targets, find_violations, get_target_rates
from flawline.inference.bundle import read_training_image_hashes
from flawline.pipeline.graph import ARTIFACTS
from flawline.tracking import promotions
from flawline.tracking.model_source import open_bundle
from flawline.tracking.registry import (
    CHALLENGER,
    CHAMPION,
    GATE_LIMITS_TAG,
    GATE_REASONS_TAG,
    GATE_TAG,
    GATE_WARNINGS_TAG,
    get_aliases,
    resolve_model_uri,
)
from flawline.tracking.store import open_client, require_store
from flawline.utils import console
from flawline.utils.errors import FlawlineError


@dataclass(frozen=True)
class _LoadedVersion:
    version: int
    inspector: Inspector
    training_image_hashes: set[str]


def promote_version(name: str, version: int | None, force: bool, reason: str) -> None:
    """Make `version` of the model `name`, by default its challenger, the champion.

    Unless `force` is set, raises FlawlineError if the version failed the gate, is worse than the
    champion, or cannot be compared with it. `reason` is stored with the promotion.
    """
    require_store()
    version = version or resolve_model_uri(f"models:/{name}@{CHALLENGER}")[1]
    with open_client() as client:
        champion_version = get_aliases(client, name).get(CHAMPION)
        violations, warnings = _get_gate_result(client, name, version)
    if version == champion_version:
        console.stdout.print(f"Version {version} is already the champion.")
        return
    candidate = _load_version(name, version)  # even with `force`, the model must be loadable
    blocking_reasons = []
    comparison = ""
    if violations:
        blocking_reasons.append(f"It failed the gate: {violations}.")
    elif warnings:
        console.stdout.print(f"Version {version} passed the gate with warnings: {warnings}.")
    if champion_version:
        try:
            differences = _compare_versions(_load_version(name, champion_version), candidate)
        except FlawlineError as error:
            blocking_reasons.append(f"It cannot be compared with the champion. {error}")
        else:
            rows = map(_format_difference, differences)
            comparison = "; ".join("{}: {} to {}, {}".format(*row) for row in rows)
            if metric_name := find_regressed_metric(differences):
                blocking_reasons.append(f"It is worse than the champion in {metric_name}.")
    if blocking_reasons and not force:
        raise FlawlineError(
            f"Version {version} was not promoted. {' '.join(blocking_reasons)} "
            'To promote it anyway, add --force --reason "WHY".'
        )
    default_reason = "no worse than the champion" if champion_version else "the first champion"
    promotions.set_champion(
        name,
        version,
        champion_version,
        reason=reason or default_reason,
        forced=bool(blocking_reasons),
        comparison=comparison,
    )
    console.stdout.print(f"Version {version} is models:/{name}@{CHAMPION}.")


def _get_gate_result(client: MlflowClient, name: str, version: int) -> tuple[str, str]:
    """Return the gate's violations and warnings for `version`, each empty if there are none."""
    model_version = client.get_model_version(name, str(version))
    tags = model_version.tags
    if tags.get(GATE_TAG) == "failed":
        return tags[GATE_REASONS_TAG], ""
    if GATE_WARNINGS_TAG in tags:
        return "", tags[GATE_WARNINGS_TAG].removesuffix("none")
    # The tag is missing if register was interrupted, or if its release's gate ignored the targets.
    if not model_version.run_id:
        return "it has no MLflow run with test metrics", ""
    run = client.get_run(model_version.run_id).data
    limits = RegisterParams.model_validate_json(tags.get(GATE_LIMITS_TAG, "{}"))
    target_rates = get_target_rates(
        {key.removeprefix("evaluate."): value for key, value in run.params.items()}
    )
    violations = find_violations(limits, run.metrics, target_rates)
    return "; ".join(violations), "; ".join(find_unmet_targets(run.metrics, target_rates))


def _load_version(name: str, version: int) -> _LoadedVersion:
    with open_bundle(f"models:/{name}/{version}") as bundle_directory:
        image_hashes = read_training_image_hashes(bundle_directory)
        if not image_hashes:
            console.stdout.print(
                f"Version {version} does not list its training images. "
                "If any of them are test images now, the comparison is biased in its favour."
            )
        return _LoadedVersion(version, Inspector.load(bundle_directory), image_hashes)


def _compare_versions(champion: _LoadedVersion, candidate: _LoadedVersion) -> list[Difference]:
    """Print and return the metrics' differences on the test images that neither was trained on."""
    ingest_directory = ARTIFACTS / "ingest"
    if not (ingest_directory / INDEX_FILE).is_file():
        raise FlawlineError(
            f"The test images are missing from {ingest_directory}. Run `dvc repro ingest`."
        )
    dataset = Dataset(ingest_directory)
    image_hashes = champion.training_image_hashes | candidate.training_image_hashes
    records = select_unseen_test_images(dataset, image_hashes)
    if image_kind := find_excluded_kind(dataset.get_records("test"), records):
        raise FlawlineError(f"No {image_kind} is new to both versions. Add images of new parts.")
    differences = compare_models(champion.inspector, candidate.inspector, dataset, records)
    description = "synthetic test images" if dataset.index.synthetic else "test images"
    unit_note = ", with the error rates by part" if candidate.inspector.manifest.parts else ""
    console.stdout.print(
        f"On the {len(records)} of {len(dataset.get_records('test'))} {description} "
        f"that are new to both versions{unit_note}:"
    )
    header = [
        "",
        f"Champion ({champion.version})",
        f"Version {candidate.version}",
        "Change (95% interval)",
    ]
    console.print_table(header, map(_format_difference, differences))
    if not any(record.labels for record in records):
        console.stdout.print("Escapes are unknown for both, because no test image is defective.")
    return differences


def _format_difference(difference: Difference) -> list[str]:
    """Return the metric's name, the champion's value, the candidate's value and the change."""
    number_format = ".3f" if difference.higher_is_better else ".1%"  # mAP50, or an error rate
    change = difference.candidate - difference.champion
    interval = f"{difference.low:+{number_format}} to {difference.high:+{number_format}}"
    return [
        difference.name,
        format(difference.champion, number_format),
        format(difference.candidate, number_format),
        f"{change:+{number_format}} ({interval})",
    ]
