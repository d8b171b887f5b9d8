"""Decoding image files, and rejecting the damaged ones."""

import io

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

from flawline import FlawlineError
from flawline.imaging.decode import decode_image, decode_pixels

GREY_IMAGE = np.random.default_rng(0).integers(100, 130, (64, 96), np.uint8)
CORRUPTION_MESSAGE = "a is truncated, corrupt or not an image"


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".bmp", ".tif", ".webp"])
def test_truncated_file_is_rejected(suffix):
    content = cv2.imencode(suffix, GREY_IMAGE)[1].tobytes()
    assert decode_image(content, "a").shape[:2] == GREY_IMAGE.shape
    for length in (0, 10, len(content) // 2):
        with pytest.raises(FlawlineError, match=CORRUPTION_MESSAGE):
            decode_image(content[:length], "a")


def test_jpeg_with_trailing_zeros_is_rejected_unless_they_are_padding():
    content = cv2.imencode(".jpg", GREY_IMAGE)[1].tobytes()
    assert decode_image(content + bytes(5000), "a").shape == GREY_IMAGE.shape
    with pytest.raises(FlawlineError, match=CORRUPTION_MESSAGE):
        decode_image(content[: len(content) // 2] + bytes(5000), "a")


@pytest.mark.parametrize("is_progressive", [False, True])
@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
@pytest.mark.parametrize("orientation", [1, 6])
def test_jpeg_matches_opencv_unless_its_data_is_corrupt(is_progressive, mode, orientation):
    pixels = np.random.default_rng(0).integers(0, 255, (61, 93, 3), np.uint8)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    file = io.BytesIO()
    Image.fromarray(pixels).convert(mode).save(file, "jpeg", progressive=is_progressive, exif=exif)
    content = file.getvalue()
    expected = cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_ANYCOLOR)
    assert np.array_equal(decode_pixels(content, "a"), expected)
    offset = len(content) * 2 // 3
    for ending in (b"\xff\xd9", content[offset + 200 :]):
        with pytest.raises(FlawlineError, match=CORRUPTION_MESSAGE):
            decode_pixels(content[:offset] + ending, "a")


@pytest.mark.parametrize("image_format", ["tiff", "png", "webp", "gif"])
def test_multi_page_file_is_rejected(image_format):
    first_page, second_page = Image.fromarray(GREY_IMAGE), Image.fromarray(255 - GREY_IMAGE)
    file = io.BytesIO()
    first_page.save(file, image_format, save_all=True, append_images=[second_page])
    with pytest.raises(FlawlineError, match="several pages"):
        decode_pixels(file.getvalue(), "a")


def test_tiff_thumbnail_does_not_count_as_a_page():
    thumbnail = Image.fromarray(GREY_IMAGE[::8, ::8])
    thumbnail.encoderinfo = {"tiffinfo": {ExifTags.Base.NewSubfileType: 1}}
    file = io.BytesIO()
    Image.fromarray(GREY_IMAGE).save(file, "tiff", save_all=True, append_images=[thumbnail])
    assert np.array_equal(decode_pixels(file.getvalue(), "a"), GREY_IMAGE)


@given(
    st.integers(0, 2**32 - 1), st.sampled_from([".jpg", ".png", ".bmp", ".tif", ".webp", ".pgm"])
)
def test_damaged_file_gives_pixels_or_a_flawline_error(seed, suffix):
    rng = np.random.default_rng(seed)
    content = cv2.imencode(suffix, GREY_IMAGE)[1].ravel()
    content[rng.integers(-200, 200, 3)] = rng.integers(0, 256, 3)
    try:
        assert decode_pixels(content.tobytes(), "a").dtype in (np.uint8, np.uint16)
    except FlawlineError as error:
        assert str(error).startswith("a ")  # noqa: PT017


def test_float_image_is_rejected():
    with pytest.raises(FlawlineError, match="float32"):
        decode_image(cv2.imencode(".tif", np.float32(GREY_IMAGE))[1].tobytes(), "a")


def test_image_above_the_pixel_limit_is_rejected(monkeypatch):
    monkeypatch.setattr("flawline.imaging.decode.MAX_PIXELS", 1000)
    with pytest.raises(FlawlineError, match=r"96x64 pixels.*megapixels"):
        decode_image(cv2.imencode(".png", GREY_IMAGE)[1].tobytes(), "a")
