"""Run-length encoded masks of Label Studio, CVAT and Kaggle."""

from itertools import groupby

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from support.annotations import BOX, make_label_studio_task, make_mask, write_with_images
from support.datasets import read_annotations

from flawline.data.formats import run_length
from flawline.data.formats.types import LabelError

OTHER_BOX = (40, 10, 56, 24)
SHAPES = array_shapes(min_dims=2, max_dims=2, max_side=9)


def encode_brush(values):
    """Encode runs as repeated blocks, and single values as literal ones."""
    bits = f"{len(values):032b}{7:05b}{2:04b}{3:04b}{7:04b}{15:04b}"
    for value, run in groupby(values):
        length = len(list(run))
        bits += f"111{length - 1:016b}{value:08b}" if length > 1 else f"000000{value:08b}"
    return np.packbits(list(map(int, bits))).tolist()


def test_label_studio_brush_masks_match_hashed_upload_names(tmp_path):
    rle = encode_brush(np.repeat(make_mask(BOX, OTHER_BOX), 4).tolist())
    task = make_label_studio_task(
        {"rle": rle, "brushlabels": ["c"]}, image="/data/upload/1/0a1b2c3d-a_1.jpg"
    )
    root = write_with_images(tmp_path, {"x.json": [task], "labels/9f8e7d6c-b.txt": ""})
    assert list(read_annotations(root).values()) == [[("c", BOX), ("c", OTHER_BOX)], []]


@given(st.data(), SHAPES)
def test_brush_masks_round_trip(data, shape):
    rgba = data.draw(arrays(np.uint8, (*shape, 4)))
    decoded = run_length.decode_brush_opacity(encode_brush(rgba.ravel().tolist()), *shape[::-1])
    assert np.array_equal(decoded, rgba[..., 3])


@given(st.binary(max_size=30))
def test_a_corrupt_brush_mask_is_decoded_or_raises_label_error(suffix):
    try:
        decoded = run_length.decode_brush_opacity([0, 0, 0, 24, *suffix], 3, 2)
    except LabelError:
        return
    assert decoded.shape == (2, 3)


@given(arrays(bool, SHAPES))
def test_run_length_masks_round_trip(expected):
    def find_edges(pixels):
        return np.flatnonzero(np.diff(pixels.astype(int), prepend=0, append=0))

    size = expected.shape[::-1]
    runs = np.diff([0, *find_edges(expected.ravel()), expected.size]).tolist()
    assert np.array_equal(run_length.decode_alternating_runs(runs, *size), expected)
    edges = find_edges(expected.ravel("F")).reshape(-1, 2)
    text = " ".join(f"{start + 1} {end - start}" for start, end in edges)
    assert np.array_equal(run_length.decode_start_length_pairs(text, *size), expected)
