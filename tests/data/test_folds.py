"""Splits for cross-validation."""

from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from flawline import FlawlineError
from flawline.data.dataset import ImageRecord
from flawline.data.folds import assign_folds


def make_record(name, labels):
    """Return a record with one box for each of `labels`. All records share a `split_group`."""
    return ImageRecord(
        name=name,
        split="test",
        size=(300, 200),
        offset=0,
        length=1,
        boxes=[(0, 0, 9, 9)] * len(labels),
        labels=labels,
        part_id=None,
        split_group=0,
        digest=name,
    )


@given(st.integers(0, 2**32 - 1), st.integers(2, 5))
def test_each_group_is_tested_in_one_fold_and_never_divided(seed, fold_count):
    group_sizes = np.random.default_rng(seed).integers(1, 5, 30)
    groups = np.repeat(range(30), group_sizes).tolist()
    records = [make_record(str(group), [group % 2] if group < 12 else []) for group in groups]
    test_counts = Counter()
    for splits in assign_folds(records, groups, fold_count, 0.2, seed):
        group_splits = set(zip(groups, splits, strict=True))
        assert len(group_splits) == 30
        assert {split for group, split in group_splits if group < 12} == {"train", "val", "test"}
        test_counts.update(group for group, split in group_splits if split == "test")
    assert test_counts == dict.fromkeys(range(30), 1)


def test_too_few_defective_groups_are_rejected():
    records = [make_record(str(index), [0]) for index in range(3)]
    with pytest.raises(FlawlineError, match="3 defective parts are too few for 4 folds"):
        assign_folds(records, [0, 1, 2], 4, 0.2, 0)
