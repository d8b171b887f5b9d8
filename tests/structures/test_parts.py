"""Part ids from image names."""

import pytest

from flawline.structures.parts import get_part_id


@pytest.mark.parametrize(
    ("image_name", "group_by", "expected"),
    [
        ("line1/serial7_top.png", None, None),
        ("line1/serial7/top.png", "folder", "line1/serial7"),
        ("top.png", "folder", None),
        ("line1/serial7_top.png", r"serial(\d+)_", "7"),
        ("line1/serial7_top.png", r"serial\d+", "serial7"),
        ("line1/serial7_top.png", r"line(\d+)/serial(\d+)", "1|7"),
        ("serial7_top.png", r"(?:line(\d+)/)?serial(\d+)", "|7"),
        ("line1/top.png", r"serial(\d+)_", None),
    ],
)
def test_the_part_id_follows_group_by(image_name, group_by, expected):
    assert get_part_id(image_name, group_by) == expected
