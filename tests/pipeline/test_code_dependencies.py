"""Which files of the package count as a stage's code."""

import pytest
from support.datasets import write_files

from flawline.pipeline.code_dependencies import find_code_dependencies
from flawline.pipeline.graph import PACKAGE, STAGES
from flawline.utils.files import walk_files


@pytest.fixture(scope="module")
def dependencies():
    """The code of each stage, by its name."""
    return {name: set(stage.code_dependencies) for name, stage in STAGES.items()}


def list_package_files(directory):
    files = {path for path in walk_files(PACKAGE / directory) if path.parent.name != "__pycache__"}
    assert files
    return files


def test_every_form_of_import_is_followed(tmp_path):
    used_files = {
        "__init__.py": "from app import unused",
        "main.py": "import os, app.first.a\ndef run():\n    from app.second import b, VALUE",
        "first/__init__.py": "from . import c",
        "first/a.py": "from ..d import VALUE\nTEMPLATES = Path(__file__).with_name('templates')",
        "first/c.py": "import app.main",
        "first/templates/page.html": "",
        "second/__init__.py": "",
        "second/b.py": "",
        "d.py": "",
    }
    unused_files = {
        "unused.py": "",
        "first/e.py": "",
        "second/reader.py": "DATA = Path(__file__).with_name('data.yaml')",
        "second/data.yaml": "",
    }
    package = write_files(tmp_path / "app", used_files | unused_files)
    expected = sorted(package / name for name in used_files)
    assert find_code_dependencies(package / "main.py", package) == expected


def test_every_resource_belongs_to_a_module():
    files = list_package_files(".")
    modules = [path for path in files if path.suffix == ".py"]
    used_files = {path for module in modules for path in find_code_dependencies(module, PACKAGE)}
    assert files - used_files == {PACKAGE / "py.typed"}


@pytest.mark.parametrize(
    ("directory", "expected_stages"),
    [
        ("config/recipes", set()),
        ("cli", set()),
        ("orchestration", set()),
        ("serving", set()),
        ("reporting/templates", {"evaluate"}),
        ("models/heads", {"train", "prune"}),
        ("models/losses", {"train", "prune"}),
    ],
)
def test_only_the_stages_that_use_a_directory_depend_on_it(
    dependencies, directory, expected_stages
):
    for path in list_package_files(directory):
        assert {name for name in STAGES if path in dependencies[name]} == expected_stages, path
