"""The source files that a module depends on, derived from its import statements."""

import ast
import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from flawline.utils.files import walk_files

# The ways in which a module can locate files that are installed beside it.
_RESOURCE_ACCESS_PATTERN = re.compile(rb"__file__|PackageLoader|importlib(\.| import )resources")


def find_code_dependencies(module: Path, package: Path) -> list[Path]:
    """Return `module`, the files of `package` that it imports transitively, and their resources.

    Imports inside functions count, except in the root `__init__.py`, whose lazy export of the
    public API would make every module depend on all of inference.
    """
    visited = {package / "__init__.py"}
    pending = [module]
    while pending:
        if (path := pending.pop()) not in visited:
            visited.add(path)
            pending += _find_imported_files(path, package)
    resources = {resource for path in visited for resource in _find_resources(path)}
    return sorted(visited | resources)


def _find_resources(module: Path) -> list[Path]:
    """Return the data files under the directory of `module`, if the module can locate them.

    So the report's templates belong to the module that renders them, and not to its siblings.
    """
    if not _RESOURCE_ACCESS_PATTERN.search(module.read_bytes()):
        return []
    return [
        path
        for path in walk_files(module.parent)
        if path.suffix != ".py" and path.parent.name != "__pycache__"
    ]


@cache
def _find_imported_files(path: Path, package: Path) -> list[Path]:
    """Return the files of `package` that the module `path` imports directly.

    Importing `a.b.c` also runs the `__init__.py` of `a` and `a.b`.
    """
    module_parts = path.relative_to(package.parent).with_suffix("").parts
    candidates = []
    for root_name, *parts in (module_parts, *_parse_imports(path, module_parts)):
        if root_name != package.name:
            continue
        for length in range(1, len(parts) + 1):
            stem = package.joinpath(*parts[:length])
            candidates += [stem.with_suffix(".py"), stem / "__init__.py"]
    return [candidate for candidate in candidates if candidate.is_file()]


def _parse_imports(path: Path, module_parts: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    """Yield the components of each imported name, with relative imports made absolute."""
    for node in ast.walk(ast.parse(path.read_bytes(), path)):
        if isinstance(node, ast.Import):
            yield from (tuple(alias.name.split(".")) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = module_parts[: -node.level]  # empty for an absolute import
            base += tuple(node.module.split(".")) if node.module else ()
            yield from ((*base, alias.name) for alias in node.names)
