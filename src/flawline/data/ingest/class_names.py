"""Validation of class names, and detection of likely typos in them."""

import difflib
import re
from collections.abc import Collection, Mapping, Sequence
from itertools import combinations

from flawline.data.formats.naming import normalize_name
from flawline.utils.errors import FlawlineError

_MIN_SIMILARITY = 0.82  # difflib's ratio
_MIN_ANAGRAM_LENGTH = 5  # shorter anagrams are often different words, such as pit and tip
_MAX_CLASS_COUNT = 500


def check_class_names(class_names: Collection[str], renames: Mapping[str, str | None]) -> None:
    """Raise if there are too many `class_names`, or `renames` (`ingest.classes`) has others."""
    if len(class_names) > _MAX_CLASS_COUNT:
        raise FlawlineError(
            f"The labels have {len(class_names)} classes, and the limit is {_MAX_CLASS_COUNT}. "
            "Check that they name defect types, not individual parts."
        )
    if unknown_names := sorted(renames.keys() - set(class_names)):
        raise FlawlineError(
            f"ingest.classes: no box has the class {unknown_names[0]!r}. "
            f"The data has: {', '.join(sorted(class_names))}."
        )


def find_similar_names(class_names: Sequence[str]) -> list[tuple[str, str]]:
    """Return the pairs that probably name one class.

    Examples are `Scratch` and `scratches`, or `crack` and `carck`, but not `type 1` and `type 2`.
    """
    return [pair for pair in combinations(class_names, 2) if _are_similar(*pair)]


def _are_similar(first_name: str, second_name: str) -> bool:
    first, second = (
        re.sub(r"[\W_]", "", normalize_name(name)) for name in (first_name, second_name)
    )
    if re.findall(r"\d+", first) != re.findall(r"\d+", second):
        return False
    is_anagram = len(first) >= _MIN_ANAGRAM_LENGTH and sorted(first) == sorted(second)
    return is_anagram or difflib.SequenceMatcher(None, first, second).ratio() >= _MIN_SIMILARITY
