"""Flawline installed in a new environment, without access to the checkout."""

import json
import os
import sys
from pathlib import Path

import pytest
from support.commands import run_command

CHECKOUT = Path(__file__).parents[2]
OFFLINE = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(CHECKOUT / "docker/offline/wheels")}


@pytest.fixture(scope="module")
def bin_directory(tmp_path_factory):
    """The `bin` directory of a new virtual environment."""
    directory = tmp_path_factory.mktemp("environment")
    run_command(sys.executable, "-m", "venv", directory)
    yield directory / "bin"
    run_command("rm", "--recursive", directory)  # several gigabytes


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_package_runs_init_repro_and_compile(bin_directory, source, tmp_path):
    env = OFFLINE | {"PATH": f"{bin_directory}{os.pathsep}{os.defpath}"}
    if source == "wheel":
        run_command("pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, CHECKOUT, env=OFFLINE)
        (package,) = tmp_path.glob("flawline-*.whl")
    else:
        package = f"git+{CHECKOUT.as_uri()}"
    run_command("pip", "uninstall", "--yes", "flawline", env=env)
    run_command("pip", "install", "--no-compile", package, env=env)

    workspace = tmp_path / "line"
    run_command("flawline", "init", workspace, "--set", "train.epochs=2", env=env)
    run_command("dvc", "repro", cwd=workspace, env=env)
    assert json.loads((workspace / "reports/metrics.json").read_text())["synthetic"]
    run_command("flawline", "compile", cwd=workspace, env=env)
    assert "exec-register" in (workspace / "pipeline.yaml").read_text()
    module_file = run_command(
        "python", "-c", "import flawline; print(flawline.__file__)", env=env
    ).stdout
    assert module_file.startswith(str(bin_directory.parent))


def test_a_version_predicts_with_only_its_declared_requirements(
    workspace, inspector, defective_image, tmp_path
):
    (model,) = (path.parent for path in workspace.glob("mlruns/**/MLmodel"))
    python = tmp_path / "bin/python"
    env = OFFLINE | {"PYTHONPATH": ""}
    run_command(sys.executable, "-m", "venv", tmp_path)
    run_command(
        python, "-m", "pip", "install", "--no-compile", "-r", model / "requirements.txt", env=env
    )
    installed = run_command(python, "-m", "pip", "list", env=env).stdout
    assert "torch" not in installed
    assert "flawline" not in installed
    script = """
import json, pathlib, sys, mlflow, pandas
images = pandas.DataFrame({"image": [pathlib.Path(sys.argv[2]).read_bytes()]})
print(json.dumps(mlflow.pyfunc.load_model(sys.argv[1]).predict(images)))
"""
    stdout = run_command(python, "-c", script, model, defective_image, cwd=tmp_path, env=env).stdout
    assert json.loads(stdout) == [inspector(defective_image).to_dict()]
