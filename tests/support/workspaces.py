"""Creating, editing and reading workspaces."""

from mlflow import MlflowClient
from support.commands import run_command

# Options for one epoch of a tiny untrained backbone, and a gate that such a model passes.
MINIMAL_TRAINING = [
    "--set=train={epochs: 1, backbone: test_resnet, backbone_weights: random}",
    "--set=register={min_map50: null, max_escape_rate: 1.0, max_false_reject_rate: 1.0}",
]
NO_COMPRESSION = "--set=prune={ratio: 0, int8: false}"
SMALL_IMAGE_COUNT = 40


def create_small_workspace(directory, *options):
    """Run `flawline init` with MINIMAL_TRAINING and a small sample, and return `directory`."""
    run_command("flawline", "init", directory, *MINIMAL_TRAINING, *options)
    (directory / "sample.yaml").write_text(f"images: {SMALL_IMAGE_COUNT}\nsize: 96\n")
    return directory


def replace_in_file(path, old_text, new_text):
    """Replace `old_text`, which must occur exactly once in the file `path`."""
    text = path.read_text()
    assert text.count(old_text) == 1, f"{path} contains {old_text!r} {text.count(old_text)} times"
    path.write_text(text.replace(old_text, new_text))


def create_mlflow_client(workspace):
    """Return a client of the workspace's local MLflow store."""
    uri = f"sqlite:///{workspace}/mlflow.db"
    return MlflowClient(uri, uri)


def list_runs(client, query=""):
    """Return the runs of Flawline's experiment that match `query`, newest first."""
    return client.search_runs([client.get_experiment_by_name("flawline").experiment_id], query)
