"""Decoders for run-length encoded masks. Each returns an (H, W) array."""

from collections.abc import Sequence

import numpy as np

from flawline.data.formats.types import LabelError
from flawline.utils.limits import MAX_PIXELS

_RGBA_CHANNELS = 4


def _check_size(width: int, height: int) -> None:
    if min(width, height) < 1 or width * height > MAX_PIXELS:
        raise LabelError(
            f"a run-length mask has {width}x{height} pixels, and the limit is "
            f"{MAX_PIXELS // 10**6} megapixels. Correct its size."
        )


def decode_alternating_runs(runs: Sequence[int], width: int, height: int) -> np.ndarray:
    """Decode CVAT's row-major lengths, which alternate between background and foreground."""
    _check_size(width, height)
    if min(runs) < 0 or sum(runs) > width * height:
        raise LabelError(
            f"a mask has a negative run, or more than its {width}x{height} pixels. Export it again."
        )
    pixels = np.repeat(np.arange(len(runs)) % 2 == 1, runs)
    return np.pad(pixels, (0, width * height - len(pixels))).reshape(height, width)


def decode_coco_runs(counts: str | Sequence[int], width: int, height: int) -> np.ndarray:
    """Decode COCO's column-major alternating lengths, which are a list or a compressed string.

    In a string, each character minus 48 has 5 bits of a signed value and a continuation bit.
    From the fourth on, a value is the difference from the length two before it.
    """
    if not isinstance(counts, str):
        return decode_alternating_runs(counts, height, width).T
    runs: list[int] = []
    value = shift = 0
    for character in counts:
        code = ord(character) - 48
        value |= (code & 0x1F) << shift
        shift += 5
        if not code & 0x20:
            value -= (1 << shift) if code & 0x10 else 0
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return decode_alternating_runs(runs, height, width).T


def decode_start_length_pairs(text: str, width: int, height: int) -> np.ndarray:
    """Decode Kaggle's `start length` pairs: column-major, with pixels numbered from 1."""
    _check_size(width, height)
    fields = text.split()
    if len(fields) % 2 or not all(field.isdecimal() and len(field) < 16 for field in fields):
        raise LabelError(
            f"the run-length mask {text[:40]!r} is not pairs of a start and a length. "
            "Export it again; a spreadsheet may have truncated the cell."
        )
    pixels = np.zeros(width * height, bool)
    for start, length in zip(map(int, fields[::2]), map(int, fields[1::2]), strict=True):
        if not 1 <= start < start + length <= len(pixels) + 1:
            raise LabelError(
                f"the run '{start} {length}' is empty or outside the image's {width}x{height} "
                "pixels. Number them from 1, column by column."
            )
        pixels[start - 1 : start - 1 + length] = True
    return pixels.reshape(width, height).T


def decode_brush_opacity(content: Sequence[int], width: int, height: int) -> np.ndarray:
    """Decode the alpha channel of Label Studio's brush RLE, a bit stream over RGBA values.

    The header has the value count (32 bits), the word size minus 1 (5 bits) and four sizes of
    length fields minus 1 (4 bits each). Each block has a repeat flag, the index of its length
    field's size (2 bits), its length minus 1, and then one word to repeat or `length` words.
    """
    _check_size(width, height)
    bits = (np.unpackbits(np.frombuffer(bytes(list(content)), np.uint8)) + ord("0")).tobytes()
    position = 0

    def read_bits(count: int) -> int:
        nonlocal position
        position += count
        if position > len(bits):
            raise LabelError("a brush mask is truncated. Export it again.")
        return int(bits[position - count : position], 2)

    value_count, word_size = read_bits(32), read_bits(5) + 1
    length_sizes = [read_bits(4) + 1 for _ in range(4)]
    if value_count != width * height * _RGBA_CHANNELS or word_size > 8:
        raise LabelError(
            f"a brush mask is not 8-bit RGBA of the stated {width}x{height} pixels. "
            "Export it again."
        )
    opacity = np.zeros(width * height, np.uint8)
    offset = 0
    while offset < value_count:
        is_repeated = read_bits(1)
        length = read_bits(length_sizes[read_bits(2)]) + 1
        for run in [length] if is_repeated else [1] * length:
            # Alpha is a pixel's last value, so a run sets the pixels that end inside it.
            pixels = slice(offset // _RGBA_CHANNELS, (offset + run) // _RGBA_CHANNELS)
            opacity[pixels] = read_bits(word_size)
            offset += run
    return opacity.reshape(height, width)
