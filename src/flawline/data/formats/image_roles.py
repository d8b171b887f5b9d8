"""Separation of a data set's image files into camera images, masks and previews."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from flawline.data.formats.mask_decoding import has_mask_content
from flawline.data.formats.naming import PathParts, is_image_directory_name, normalize_name
from flawline.imaging.decode import IMAGE_SUFFIXES
from flawline.utils.parallel import parallel_map

_MASK = r"masks?|gt|ground[_ -]?truths?|labels?|seg|segmentations?|annotations?|anno"
_MASK_DIRECTORY = re.compile(rf"{_MASK}|segmentationclass")
_MASK_WORD = re.compile(rf"(?<![a-z])(?:{_MASK_DIRECTORY.pattern})(?![a-z])")
_COPY_SUFFIX = r" ?\([^()]*\)| (?:- )?copy"  # as file managers append
_MASK_AFFIX = re.compile(
    rf"[_ .-](?:{_MASK})(?:[_-]?\d+)?(?=(?:{_COPY_SUFFIX})?$)|^(?:mask|gt|label)(?:[_ .-]|$)"
)
_INSTANCE_DIRECTORY = re.compile("segmentation(?:object|instance)")
_PREVIEW = r"viz|visuali[sz](?:ations?|ed)|previews?"
_PREVIEW_DIRECTORY = re.compile(rf"(?:.*[\W_])?(?:{_PREVIEW})|.*visuali[sz]ations?")
_PREVIEW_SUFFIX = re.compile(rf"(?:[_ .-](?:{_PREVIEW})|\.annotated)$")
# These may also name real images, so they count only where the original exists.
_POSSIBLE_PREVIEW = r"vis|overlays?|annotated|rendered|thumb(?:nail)?s?"
_POSSIBLE_PREVIEW_DIRECTORY = re.compile(_POSSIBLE_PREVIEW)
_POSSIBLE_PREVIEW_SUFFIX = re.compile(rf"[_ .-](?:{_POSSIBLE_PREVIEW})$")
_SAMPLE_COUNT = 6  # files per family whose content is checked


@dataclass(frozen=True)
class ImageRoles:
    """The image files of a data set by role. `images` are the camera images."""

    images: list[Path]
    masks: list[Path]
    instance_masks: list[Path]  # one value per object, which does not identify its class
    previews: list[Path]


def strip_mask_affix(path: Path) -> str:
    """Return the stem of the image that a mask such as `a_mask.png` belongs to."""
    return _MASK_AFFIX.sub("", normalize_name(path.stem))


def find_mask_directory(parts: PathParts) -> int | None:
    """Return the index of the last component named like a mask directory."""
    for index, name in reversed(list(enumerate(parts))):
        if _MASK_WORD.search(name.lower()):
            return index
        if is_image_directory_name(name) and not _MASK_DIRECTORY.fullmatch(
            parts[index - 1].lower()
        ):
            return None
    return None


def assign_roles(files: Sequence[Path], root: Path) -> ImageRoles:
    """Classify the image files among `files`, by their names and their content."""
    paths = [path for path in files if path.suffix.lower() in IMAGE_SUFFIXES]
    parents = {path.parent for path in paths}
    directories = {parent: parent.relative_to(root).parts for parent in parents}

    def select_paths(pattern: re.Pattern[str]) -> set[Path]:
        matching_directories = {
            directory
            for directory, parts in directories.items()
            if any(pattern.fullmatch(part.lower()) for part in parts)
        }
        return {path for path in paths if path.parent in matching_directories}

    previews = select_paths(_PREVIEW_DIRECTORY)
    previews |= {path for path in paths if _PREVIEW_SUFFIX.search(path.stem.lower())}
    possible_previews = select_paths(_POSSIBLE_PREVIEW_DIRECTORY)
    possible_previews |= {
        path for path in paths if _POSSIBLE_PREVIEW_SUFFIX.search(path.stem.lower())
    }
    instance_masks = select_paths(_INSTANCE_DIRECTORY) - previews
    remaining_paths = [
        path for path in paths if path not in previews and path not in instance_masks
    ]
    masks = _find_masks(remaining_paths, directories)
    if possible_previews:
        originals = {
            path.stem.lower()
            for path in remaining_paths
            if path not in possible_previews and path not in masks
        }
        sidecars = {
            path.with_suffix("") for path in files if path.suffix.lower() not in IMAGE_SUFFIXES
        }
        previews |= {
            path
            for path in possible_previews
            if _POSSIBLE_PREVIEW_SUFFIX.sub("", path.stem.lower()) in originals
            and path.with_suffix("") not in sidecars
        }
    remaining_paths = [path for path in remaining_paths if path not in previews]
    return ImageRoles(
        [path for path in remaining_paths if path not in masks],
        [path for path in remaining_paths if path in masks],
        sorted(instance_masks),
        sorted(previews),
    )


def are_masks(paths: Sequence[Path], is_expected: bool = False) -> bool:
    """Return whether most readable files in a sample of `paths` have the content of masks."""
    sample = paths[:: max(1, len(paths) // _SAMPLE_COUNT)]
    results = []
    for path in sample:
        results.append(has_mask_content(path, is_expected))
        if 3 * results.count(False) >= len(sample):  # so that few camera images are decoded
            return False
    return results.count(True) > 2 * results.count(False)


def _select_families(paths: Iterable[Path], predicate: Callable[[list[Path]], bool]) -> set[Path]:
    """Apply `predicate` to each set of files with one directory, extension and naming scheme."""
    families: defaultdict[tuple[Path, str, bool], list[Path]] = defaultdict(list)
    for path in paths:
        has_affix = bool(_MASK_AFFIX.search(path.stem.lower()))
        families[path.parent, path.suffix, has_affix].append(path)
    results = zip(families.values(), parallel_map(predicate, families.values()), strict=True)
    return {path for family, is_selected in results if is_selected for path in family}


def _find_masks(paths: Sequence[Path], directories: dict[Path, PathParts]) -> set[Path]:
    """Find masks by name and content first, and then by content beside an image of their name."""
    stems = {path: strip_mask_affix(path) for path in paths}
    mask_directories = {
        directory: parts[index].lower()
        for directory, parts in directories.items()
        if (index := find_mask_directory(parts)) is not None
    }
    named_masks = {
        path
        for path in paths
        if path.parent in mask_directories or _MASK_AFFIX.search(path.stem.lower())
    }
    image_stems = {stems[path] for path in paths if path not in named_masks}

    def is_named_family(family: list[Path]) -> bool:
        if image_stems.isdisjoint(stems[path] for path in family):
            return are_masks(family)
        name = mask_directories.get(family[0].parent, "")
        # A directory named `label` may be a class of camera images.
        is_certain = name != "label" and _MASK_DIRECTORY.fullmatch(name)
        return bool(is_certain) or are_masks(family, is_expected=True)

    masks = _select_families(sorted(named_masks), is_named_family)
    return masks | _find_unnamed_masks(
        {path: stem for path, stem in stems.items() if path not in masks}
    )


def _find_unnamed_masks(stems: dict[Path, str]) -> set[Path]:
    """Return the files that have the content of masks and share a stem with a camera image."""
    paths_by_stem: defaultdict[str, list[Path]] = defaultdict(list)
    for path, stem in stems.items():
        paths_by_stem[stem].append(path)

    def select_paired(paths: Collection[Path]) -> list[Path]:
        return [path for path in paths if len(paths_by_stem[stems[path]]) > 1]

    candidates = _select_families(stems, lambda family: are_masks(select_paired(family)))
    paired_masks = {
        path for path in candidates if not candidates.issuperset(paths_by_stem[stems[path]])
    }
    # A mask whose image is missing is still a mask.
    families = {(path.parent, path.suffix) for path in paired_masks}
    orphans = [path for path in candidates - paired_masks if (path.parent, path.suffix) in families]
    return paired_masks | set(filter(has_mask_content, orphans))
