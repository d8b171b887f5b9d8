"""The test images that evaluate uses."""

from types import SimpleNamespace

import pytest
from support.evaluation import make_record

from flawline import FlawlineError
from flawline.evaluation.holdout import select_test_images


@pytest.fixture
def dataset():
    """Five test images: two exact copies, two images of one part, and a good part."""
    rows = [("a", 0, []), ("a", 0, [0]), ("b", 1, [0]), ("c", 1, []), ("d", 2, [])]
    records = [
        make_record(str(index), digest=digest, split_group=split_group, labels=labels)
        for index, (digest, split_group, labels) in enumerate(rows)
    ]
    return SimpleNamespace(
        index=SimpleNamespace(records=records), get_records=lambda split: records
    )


def test_exact_copies_and_previously_seen_parts_are_excluded(dataset):
    holdout = select_test_images(dataset, inherited_hashes={"c"})
    assert [record.name for record in holdout.records] == ["1", "4"]
    assert [sentence.split()[0] for sentence in holdout.format_exclusions()] == ["2", "1"]


def test_excluding_every_defective_image_is_an_error(dataset):
    with pytest.raises(FlawlineError, match="every defective test image"):
        select_test_images(dataset, inherited_hashes={"a", "b"})
