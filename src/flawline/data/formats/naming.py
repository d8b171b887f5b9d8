"""Naming conventions: which directory, file and tag names denote a split, good parts or a class."""

import functools
import re
import unicodedata
from collections.abc import Collection, Iterable

PathParts = tuple[str, ...]  # a directory's path components below the data root

_SPLIT = r"(trainval|train|val|test)(?:ing|id|idation)?"
_FILLER = r"(?:[\W_]*(?:\d++|set|list|data|images?|imgs?|parts?|samples?|coco))*"
_SPLIT_NAME = re.compile(
    rf"(?:(?:instances|annotations|labels|obj|images?)[\W_]+)?{_SPLIT}(?:[\W_]labels)?{_FILLER}"
)
_PREFIX = rf"(?:(?:\d+|{_SPLIT}|images?|parts?)[\W_]+)?"
_NORMAL = (
    r"good|ok|okay|normal|(?:defect[\W_]?)?free|(?:no|without)[\W_]?defects?"
    r"|no[nt][\W_]?defect(?:ive)?|backgrounds?"
)
_DEFECTIVE = (
    r"bad|ng|ko|defect(?:s|ive)?|anomal(?:y|ies|ous)|abnormal|fail(?:ed)?|faulty|reject(?:s|ed)?"
    r"|n(?:ot?)?[\W_]?(?:ok|good)"
)
_NORMAL_NAME = re.compile(
    rf"{_PREFIX}(?:{_NORMAL}){_FILLER}|pass(?:ed)?|良品|合格品?|正常|无缺陷|无瑕疵"
)
_DEFECTIVE_NAME = re.compile(rf"{_PREFIX}(?:{_DEFECTIVE}){_FILLER}|不良品?|不合格品?|缺陷")
_IMAGE_DIRECTORY = re.compile(rf"(?:{_SPLIT}[\W_]?)?(?:(?:jpeg)?images?|imgs?)")


def normalize_name(name: str) -> str:
    """Fold case, which Windows ignores, and compose accents, which macOS decomposes."""
    return unicodedata.normalize("NFC", name).lower()


@functools.lru_cache(4096)
def parse_split_name(name: str) -> str | None:
    """Return train, val, test or trainval, or None if `name` denotes no split."""
    match = _SPLIT_NAME.fullmatch(name.lower())
    return match[1] if match else None


@functools.lru_cache(4096)
def is_normal_name(name: str) -> bool:
    """Return whether all of `name` denotes good parts, as `defect_free` but not `lead_free`."""
    return bool(_NORMAL_NAME.fullmatch(name.lower().strip()))


def is_defective_name(name: str) -> bool:
    """Return whether all of `name` denotes defective parts of no particular class."""
    return bool(_DEFECTIVE_NAME.fullmatch(name.lower().strip()))


def is_image_directory_name(name: str) -> bool:
    """Return whether `name` is a generic one such as `images` or `train_imgs`."""
    return bool(_IMAGE_DIRECTORY.fullmatch(name.lower()))


def select_defect_tags(tags: Iterable[str]) -> list[str]:
    """Return the `tags` that do not denote good parts."""
    return [tag for tag in tags if not is_normal_name(tag)]


def classify_directories(directories: Collection[PathParts]) -> dict[PathParts, bool | None]:
    """Map each directory to True for good parts, False for a sibling of those, or None.

    The deepest decisive component wins, so `normal/scratch` beside `normal/good` is False.
    """
    parents_of_normal = {
        parts[:depth]
        for parts in directories
        for depth, name in enumerate(parts)
        if is_normal_name(name)
    }

    def classify_directory(parts: PathParts) -> bool | None:
        for depth, name in reversed(list(enumerate(parts))):
            if is_normal_name(name):
                return True
            if is_defective_name(name) or parts[:depth] in parents_of_normal:
                return False
        return None

    return {parts: classify_directory(parts) for parts in directories}


def infer_directory_classes(directories: Iterable[PathParts]) -> dict[PathParts, str]:
    """Map each directory to its name at the deepest level whose names look like classes.

    Names that differ only in their digits are batches or dates, and split names are ignored.
    """
    filtered_paths = {
        parts: [part for part in parts if not parse_split_name(part)] for parts in directories
    }
    for level in range(-1, -1 - max(map(len, filtered_paths.values()), default=0), -1):
        names = {
            parts: names_in_path[level]
            for parts, names_in_path in filtered_paths.items()
            if len(names_in_path) >= -level
        }
        if len({re.sub(r"\d+", "", name) for name in names.values()}) > 1:
            return names
    return {}
