"""Archive what a released commit writes, for the migration tests: archive_release.py COMMIT.

The commit's own code runs the pipeline on a few generated images with a very small model. The
archive holds that workspace with its MLflow store, the commit's predictions in `expected.jsonl`,
and in `weights/` one file for each other architecture, with its tensors set to zero to save space.
"""

import io
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import cv2

CHECKOUT = Path(__file__).resolve().parents[1]
ARCHIVE_DIRECTORY = CHECKOUT / "tests/utils/migrations/releases"
SETTINGS = [
    "ingest.image_size=64",
    "train={backbone: micro_resnet, backbone_weights: random, width: 16}",
    "train={epochs: 60, batch_size: 4, learning_rate: 0.01}",
    "enhance.use=on",
    "prune={ratio: 0.0, int8: false}",
]
ARCHITECTURES = {
    "anchor": "{network: {neck: pan, head: anchor, attention: true}, loss: {box: kl}}",
    "rcnn": "{network: {neck: fpn, head: rcnn}, rcnn: {anchors: guided, hidden: 8}}",
    "retinanet": "{network: {neck: fpn, head: retinanet}}",
    "svm": "{network: {head: svm}}",
    "contours": "{network: {head: contours}}",
}
EXCLUDED_NAMES = {".git", "cache", "tmp", "sample", "__pycache__", "report.html"}
# Only the stages that build a network pay for importing timm.
SITE_CUSTOMIZATION = 'import sys\nif {"train", "prune"} & {*sys.orig_argv}: import micro_backbone\n'


def install_release(commit: str, directory: Path) -> None:
    """Extract the source of `commit` into `directory`, and make subprocesses import it."""
    content = subprocess.check_output(["git", "archive", f"{commit}:src"], cwd=CHECKOUT)
    with tarfile.open(fileobj=io.BytesIO(content)) as archive:
        archive.extractall(directory)
    shutil.copy(CHECKOUT / "tests/support/micro_backbone.py", directory)
    (directory / "sitecustomize.py").write_text(SITE_CUSTOMIZATION)
    paths = [str(directory), os.environ.get("PYTHONPATH", "")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, paths))


def create_workspace(directory: Path, *settings: str) -> None:
    """Create a workspace in `directory` with SETTINGS and the further `settings`."""
    options = [f"--set={setting}" for setting in (*SETTINGS, *settings)]
    subprocess.run(["flawline", "init", directory, *options], check=True)
    (directory / "sample.yaml").write_text("images: 40\nsize: 96\n")


def write_expected_predictions(workspace: Path) -> None:
    """Store images at the training size and at a larger one, with the release's results."""
    (workspace / "images").mkdir()
    for path in sorted((workspace / "artifacts/ingest/sample/JPEGImages").iterdir())[:3]:
        shutil.copy(path, workspace / "images")
        enlarged = cv2.resize(cv2.imread(str(path)), (290, 270))
        cv2.imwrite(str(workspace / "images" / f"large_{path.name}"), enlarged)
    command = ["flawline", "predict", "artifacts/evaluate/model", "images", "--json"]
    result = subprocess.run([*command, "--min-score=0.002"], cwd=workspace, stdout=subprocess.PIPE)
    (workspace / "expected.jsonl").write_bytes(result.stdout)


def write_architecture_weights(workspace: Path) -> None:
    """Train each of ARCHITECTURES for one epoch, and store its weights file with zeroed data."""
    (workspace / "weights").mkdir()
    for name, overlay in ARCHITECTURES.items():
        directory = workspace.with_name(name)
        create_workspace(directory, f"train={overlay}", "train.epochs=1")
        shutil.copytree(workspace / "artifacts", directory / "artifacts")
        subprocess.run(["flawline", "train"], cwd=directory, check=True)
        content = (directory / "artifacts/train/weights.safetensors").read_bytes()
        header = content[: 8 + int.from_bytes(content[:8], "little")]
        (workspace / f"weights/{name}.safetensors").write_bytes(header.ljust(len(content), b"\0"))


def select_member(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
    """Return `member`, or None for caches and for pictures that the tests do not read."""
    path = Path(member.name)
    is_picture = path.suffix in (".jpg", ".png") and path.parent.name != "images"
    return None if path.name in EXCLUDED_NAMES or is_picture else member


def main(commit: str) -> None:
    with tempfile.TemporaryDirectory() as temporary_directory:
        workspace = Path(temporary_directory, "workspace")
        install_release(commit, Path(temporary_directory, "src"))
        create_workspace(workspace)
        subprocess.run(["dvc", "repro"], cwd=workspace, check=True)
        write_expected_predictions(workspace)
        if "network:" in (workspace / "params.yaml").read_text():  # it has a choice of heads
            write_architecture_weights(workspace)
        with tarfile.open(ARCHIVE_DIRECTORY / f"{commit}.tar.xz", "w:xz") as archive:
            archive.add(workspace, ".", filter=select_member)


if __name__ == "__main__":
    main(sys.argv[1])
