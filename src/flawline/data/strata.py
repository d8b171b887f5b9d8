"""Stratification of image groups by class, for ingest's splits and for cross-validation."""

from collections import Counter
from collections.abc import Mapping
from typing import TypeVar

ClassKey = TypeVar("ClassKey", int, str)  # a label or a class name


def assign_strata(
    group_classes: Mapping[int, set[ClassKey]], good_stratum: ClassKey
) -> dict[int, ClassKey]:
    """Return each group's stratum: its class that occurs in the fewest groups.

    A group without any class gets `good_stratum`.
    """
    group_counts = Counter(key for classes in group_classes.values() for key in classes)
    return {
        group: min(sorted(classes), key=group_counts.__getitem__, default=good_stratum)
        for group, classes in group_classes.items()
    }
