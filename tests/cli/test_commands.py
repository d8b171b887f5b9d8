"""The commands that need no workspace, and the libraries that entry points import."""

import pytest
from support.commands import run_command

from flawline.config.recipes import ABLATIONS, BASELINES, METHODS


def test_every_recipe_is_listed():
    lines = run_command("flawline", "recipes").stdout.splitlines()
    names = {line.split()[0] for line in lines if line}
    assert names >= {*METHODS, *BASELINES, *ABLATIONS, "default", "quick", "small"}


@pytest.mark.parametrize(
    ("modules", "forbidden_libraries"),
    [
        ("flawline.cli", {"numpy", "cv2", "pydantic", "torch", "mlflow", "dvc"}),
        ("flawline.orchestration.dvc.task", {"torch", "mlflow", "dvc", "kfp"}),
        ("flawline.engine.fit, flawline.models.weights", {"dvc", "kfp", "mlflow"}),
        (
            "flawline.pipeline.stages.anchors, flawline.pipeline.stages.evaluate",
            {"torch", "mlflow"},
        ),
    ],
)
def test_importing_a_module_loads_no_unneeded_library(modules, forbidden_libraries):
    stdout = run_command("python", "-c", f"import sys, {modules}; print(*sys.modules)").stdout
    loaded_modules = set(stdout.split())
    assert "flawline" in loaded_modules
    assert not forbidden_libraries & loaded_modules
