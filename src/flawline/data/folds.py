"""Splits for cross-validation: each group of images is in the test split of exactly one fold."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping, Sequence

from flawline.data.dataset import SPLITS, ImageRecord, Split
from flawline.data.strata import assign_strata
from flawline.utils.errors import FlawlineError


def assign_folds(
    records: Sequence[ImageRecord],
    groups: Sequence[int],
    fold_count: int,
    val_fraction: float,
    seed: int,
) -> list[list[Split]]:
    """Return, for each fold, the split of each of `records`.

    `groups` has one id per record. A group is never divided between splits, and groups are
    stratified by their rarest class. `val_fraction` applies to the groups outside the test split.

    Raises:
        FlawlineError: A split of some fold would have no defect, and not all have good parts.
    """
    members: defaultdict[int, list[ImageRecord]] = defaultdict(list)
    for record, group in zip(records, groups, strict=True):
        members[group].append(record)
    group_labels = {
        group: {label for record in group_records for label in record.labels}
        for group, group_records in members.items()
    }
    strata = assign_strata(group_labels, good_stratum=-1)
    defective_groups = [group for group, labels in group_labels.items() if labels]
    good_groups = members.keys() - defective_groups

    def compute_sort_key(group: int) -> tuple[int, bytes]:
        digest = min(record.digest for record in members[group])
        return -strata[group], hashlib.sha256(f"{seed}{digest}".encode()).digest()

    # Round-robin assignment in this order spreads every stratum as evenly as possible.
    ordered_groups = sorted(members, key=compute_sort_key)
    folds = []
    for fold_index in range(fold_count):
        splits = _assign_groups(ordered_groups, strata, fold_index, fold_count, val_fraction)
        if all(
            {splits[group] for group in subset} != set(SPLITS)
            for subset in (defective_groups, good_groups)
        ):
            raise FlawlineError(
                f"{len(defective_groups)} defective parts are too few for {fold_count} folds: "
                "in every fold, train, val and test must all have one, or all have one of the "
                f"{len(good_groups)} good parts. Use fewer folds, add more "
                "parts, or identify the parts with ingest.group_by."
            )
        folds.append([splits[group] for group in groups])
    return folds


def _assign_groups(
    ordered_groups: list[int],
    strata: Mapping[int, int],
    fold_index: int,
    fold_count: int,
    val_fraction: float,
) -> dict[int, Split]:
    """Return each group's split in one fold."""
    splits: dict[int, Split] = dict.fromkeys(ordered_groups, "train")
    splits |= dict.fromkeys(ordered_groups[fold_index::fold_count], "test")
    remaining_by_stratum: defaultdict[int, list[int]] = defaultdict(list)
    for group in ordered_groups:
        if splits[group] != "test":
            remaining_by_stratum[strata[group]].append(group)
    for groups in remaining_by_stratum.values():
        val_count = min(max(1, round(val_fraction * len(groups))), len(groups) - 1)
        start = fold_index * val_count % len(groups)  # each fold validates on different groups
        splits |= dict.fromkeys((groups[start:] + groups)[:val_count], "val")
    return splits
