"""Assignment of images to train, val and test.

The splits that the data specifies come first, then those of earlier runs. The remaining images
are assigned pseudo-randomly, in whole split groups.
"""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from flawline.config.params import IngestParams
from flawline.data.components import Edge, find_connected_components
from flawline.data.dataset import SPLITS, Split
from flawline.data.ingest.validation import ValidatedImage
from flawline.data.split_manifest import DIGEST_LENGTH, Assignment
from flawline.data.strata import assign_strata

_MIN_STRATUM_GROUP_COUNT = len(SPLITS)  # with fewer, a class cannot be in every split


@dataclass
class SplitResult:
    """The result of `assign_splits`, in which an image is identified by its index.

    Attributes:
        groups: Each image's split group.
        splits: The split by image. Excluded images are absent.
        notes: Pairs of an image and a message for the audit.
        leak_counts: By split, the number of images that it lost to an earlier split.
    """

    groups: list[int]
    splits: dict[int, Split] = field(default_factory=dict)
    notes: list[tuple[int, str]] = field(default_factory=list)
    leak_counts: Counter[str] = field(default_factory=Counter)


def assign_splits(
    images: Sequence[ValidatedImage],
    edges: list[Edge],
    params: IngestParams,
    assignment: Assignment,
) -> SplitResult:
    """Assign `images` to splits, so that none of `edges` connects two splits.

    `assignment` holds the splits of earlier runs, and receives those that the data leaves open.
    """
    result = SplitResult(find_connected_components(len(images), edges))
    given_splits = _resolve_given_splits(images, result)
    all_fractions: dict[Split, float] = {"val": params.val_share, "test": params.test_share}
    fractions = {
        split: fraction
        for split, fraction in all_fractions.items()
        if split not in given_splits.values()
    }

    # A given train image may fill a missing split, unless its group has a held-out image.
    held_out_groups = {
        result.groups[index] for index, split in given_splits.items() if split != "train"
    }
    for index, split in given_splits.items():
        if split != "train" or not fractions or result.groups[index] in held_out_groups:
            result.splits[index] = split
    manifest_keys = {
        index: image.digest[:DIGEST_LENGTH]
        for index, image in enumerate(images)
        if index not in result.splits
    }
    for index, key in manifest_keys.items():
        if (stored_split := assignment.get(key)) in ("train", *fractions):
            result.splits[index] = stored_split

    unassigned_indices = _propagate_splits(len(images), edges, result)
    _exclude_leaks(images, edges, result)
    _assign_new_groups(images, unassigned_indices, fractions, params.seed, result)
    for index, key in manifest_keys.items():
        if index in result.splits:
            assignment[key] = result.splits[index]
    return result


def _resolve_given_splits(
    images: Sequence[ValidatedImage], result: SplitResult
) -> dict[int, Split]:
    """Return the splits that the data specifies. An image in several stays in the earliest."""
    given_splits = {}
    for index, image in enumerate(images):
        splits = [split for split in SPLITS if split in image.given_splits]
        if "trainval" in image.given_splits and splits in ([], ["test"]):
            splits.insert(0, "train")
        if len(splits) > 1:
            result.notes.append((index, f"listed in {' and '.join(splits)}: kept in {splits[0]}"))
            result.leak_counts.update(splits[1:])
        if splits:
            given_splits[index] = splits[0]
    return given_splits


def _propagate_splits(image_count: int, edges: list[Edge], result: SplitResult) -> list[int]:
    """Give each unassigned image the split of the assigned images that it is connected to.

    An image that is connected to several splits is excluded. Returns the indices of the images
    that are connected to none.
    """
    splits = result.splits
    unassigned_indices = [index for index in range(image_count) if index not in splits]
    components = find_connected_components(
        image_count, (edge for edge in edges if splits.keys().isdisjoint(edge))
    )
    neighbor_splits: defaultdict[int, set[Split]] = defaultdict(set)
    for edge in edges:
        for index, neighbor in (edge, edge[::-1]):
            if index not in splits and neighbor in splits:
                neighbor_splits[components[index]].add(splits[neighbor])
    for index in unassigned_indices:
        candidates = [split for split in SPLITS if split in neighbor_splits[components[index]]]
        if len(candidates) == 1:
            splits[index] = candidates[0]
        elif candidates:
            text = f"excluded: it shows the same part as images in {' and '.join(candidates)}"
            result.notes.append((index, text))
    return [index for index in unassigned_indices if not neighbor_splits[components[index]]]


def _exclude_leaks(
    images: Sequence[ValidatedImage], edges: list[Edge], result: SplitResult
) -> None:
    """Keep connected images only in the earliest of train, val and test that has any of them."""
    splits = result.splits
    components = find_connected_components(
        len(images), (edge for edge in edges if all(index in splits for index in edge))
    )
    first_indices: dict[int, int] = {}
    for index, split in sorted(splits.items(), key=lambda item: SPLITS.index(item[1])):
        first_index = first_indices.setdefault(components[index], index)
        if (first_split := splits[first_index]) != split:
            del splits[index]
            result.leak_counts[split] += 1
            first_name = images[first_index].name
            text = f"excluded from {split}: the same part as {first_name} in {first_split}"
            result.notes.append((index, text))


def _assign_new_groups(
    images: Sequence[ValidatedImage],
    unassigned_indices: list[int],
    fractions: dict[Split, float],
    seed: int,
    result: SplitResult,
) -> None:
    """Assign whole groups until each split has its fraction of every stratum's groups.

    The remaining groups go to train, which keeps at least one of each stratum. If no class has
    enough groups for every split to get a defect, train gets all new defective groups.
    """
    splits = result.splits
    members: defaultdict[int, list[int]] = defaultdict(list)
    for index in [*unassigned_indices, *splits]:
        members[result.groups[index]].append(index)
    group_classes = {
        group: {name for index in indices for name, _ in images[index].objects}
        for group, indices in members.items()
    }
    strata = assign_strata(group_classes, good_stratum="")
    groups_by_stratum: defaultdict[str, list[list[int]]] = defaultdict(list)
    for group, indices in members.items():
        if splits.get(indices[0], "train") in ("train", *fractions):
            groups_by_stratum[strata[group]].append(indices)

    def compute_sort_key(indices: list[int]) -> tuple[bool, bytes]:
        # A large group would dominate val or test, so it is taken last. The others are ordered
        # by content, so that renaming a file changes nothing.
        is_small = len(indices) < len(images) / 4
        digest = min(images[index].digest for index in indices)
        return is_small, hashlib.sha256(f"{seed}{digest}".encode()).digest()

    for groups in groups_by_stratum.values():
        group_counts = Counter(splits.get(indices[0]) for indices in groups)
        new_groups = [indices for indices in groups if indices[0] not in splits]
        new_groups.sort(key=compute_sort_key)
        reserved_count = 0 if group_counts["train"] else 1
        for split, fraction in fractions.items():
            missing_count = max(1, round(fraction * len(groups))) - group_counts[split]
            for _ in range(min(missing_count, len(new_groups) - reserved_count)):
                splits.update(dict.fromkeys(new_groups.pop(), split))
        for indices in new_groups:
            splits.update(dict.fromkeys(indices, "train"))

    has_only_rare_classes = all(
        len(groups) < _MIN_STRATUM_GROUP_COUNT
        for stratum, groups in groups_by_stratum.items()
        if stratum
    )
    defective_splits = {split for index, split in splits.items() if images[index].objects}
    if has_only_rare_classes and defective_splits != set(SPLITS):
        for index in unassigned_indices:
            if group_classes[result.groups[index]]:
                splits[index] = "train"
