"""The stage graph and the workspace layout, from which commands, `dvc.yaml` and DAGs are built."""

from dataclasses import dataclass
from pathlib import Path

from flawline.pipeline.code_dependencies import find_code_dependencies

PACKAGE = Path(__file__).parents[1]

ARTIFACTS = Path("artifacts")
REPORTS = Path("reports")
SPLIT_MANIFEST_FILE = Path("splits.json")
METRICS_FILE = "metrics.json"
REPORT_FILE = "report.html"
REGISTRATION_FILE = "version.json"
BUNDLE_DIRECTORY = "model"
SAMPLE_DIRECTORY = "sample"
FINGERPRINT_STAGE = "fingerprint"  # DVC runs it before the pipeline's stages
# Gets new content whenever the version that register last recorded is missing from the registry.
REGISTRY_NONCE_FILE = ARTIFACTS / FINGERPRINT_STAGE / "registry.txt"


@dataclass(frozen=True)
class Stage:
    """The declaration of a stage, which `run_NAME` in `pipeline/stages/NAME.py` implements.

    That function takes the stage's section of the params and, by keyword, `output_directory` and
    the paths that the attributes below request.

    Attributes:
        name: Also the name of its params section, command, component and output directory.
        summary: One sentence for `--help`, `dvc.yaml` and the component.
        inputs: The upstream stages. The output of each is passed as `INPUT_directory`.
        uses_checkpoint: Whether it takes `checkpoint_file`. Such a stage trains, so it also
            accepts several processes and runs in a training pod.
        uses_split_manifest: Whether it takes `split_manifest_file`.
        writes_reports: Whether it takes `reports_directory`.
    """

    name: str
    summary: str
    inputs: tuple[str, ...] = ()
    uses_checkpoint: bool = False
    uses_split_manifest: bool = False
    writes_reports: bool = False

    @property
    def code_dependencies(self) -> list[Path]:
        """The source and resource files of the package that the stage's function can use."""
        return find_code_dependencies(PACKAGE / "pipeline" / "stages" / f"{self.name}.py", PACKAGE)

    @property
    def fingerprint_file(self) -> Path:
        """The file through which DVC tracks the stage's code and external inputs."""
        return ARTIFACTS / FINGERPRINT_STAGE / f"{self.name}.json"


# In topological order.
STAGES = {
    stage.name: stage
    for stage in (
        Stage(
            "ingest",
            "Validate the images and annotations, and split them.",
            uses_split_manifest=True,
        ),
        Stage(
            "enhance",
            "Resize the images, with and without enhancement.",
            inputs=("ingest",),
        ),
        Stage(
            "augment",
            "Save the augmentation policy, and preview it.",
            inputs=("ingest", "enhance"),
        ),
        Stage(
            "anchors",
            "Cluster the box shapes into pyramid levels and priors.",
            inputs=("ingest",),
        ),
        Stage(
            "train",
            "Train the detector, or resume an interrupted training.",
            inputs=("ingest", "enhance", "augment", "anchors"),
            uses_checkpoint=True,
        ),
        Stage(
            "prune",
            "Prune, fine-tune, export and quantize, within the accuracy tolerance.",
            inputs=("ingest", "enhance", "train"),
            uses_checkpoint=True,
        ),
        Stage(
            "evaluate",
            "Select the threshold, test the model, and write the bundle and the report.",
            inputs=("ingest", "prune"),
            writes_reports=True,
        ),
        Stage(
            "register",
            "Log the run to MLflow, register the bundle, and apply the release gate.",
            inputs=("evaluate",),
        ),
    )
}
