"""Write requirements.txt from the versions installed in this environment."""

import tomllib
from importlib.metadata import distribution
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

REPOSITORY_ROOT = Path(__file__).parents[1]
HEADER = """\
# Every package that pyproject.toml needs, with its extras, as scripts/pin.py found them on
# Python 3.11. The CUDA libraries are left to torch, which pins them for each platform.
"""


def collect_pinned_versions() -> dict[str, str]:
    """Return the installed version of each direct and transitive dependency, by package name."""
    project = tomllib.loads((REPOSITORY_ROOT / "pyproject.toml").read_text())["project"]
    groups = [project["dependencies"], *project["optional-dependencies"].values()]
    pending = [Requirement(line) for group in groups for line in group]
    versions: dict[str, str] = {}
    visited = set()
    while pending:
        requirement = pending.pop()
        name = canonicalize_name(requirement.name)
        if name.startswith(("nvidia-", "cuda-", "triton")):
            continue
        installed = distribution(name)
        versions[name] = installed.version
        for extra in {"", *requirement.extras}:
            if (name, extra) not in visited:
                visited.add((name, extra))
                pending += [
                    dependency
                    for dependency in map(Requirement, installed.requires or [])
                    if not dependency.marker or dependency.marker.evaluate({"extra": extra})
                ]
    return versions


if __name__ == "__main__":
    versions = collect_pinned_versions()
    lines = [f"{name}=={version}\n" for name, version in sorted(versions.items())]
    (REPOSITORY_ROOT / "requirements.txt").write_text(HEADER + "".join(lines))
