"""Boxes on images with an EXIF orientation."""

import cv2
import numpy as np
import pytest
from PIL import Image
from support.datasets import make_voc_xml, read_annotations, write_files

BOX = (8, 6, 24, 30)


@pytest.mark.parametrize("orientation", range(2, 9))
@pytest.mark.parametrize("tool_applies_exif", [True, False])
def test_boxes_are_converted_to_upright_pixels(tmp_path, orientation, tool_applies_exif):
    exif = Image.Exif()
    exif[0x0112] = orientation
    stored_pixels = np.zeros((48, 64), np.uint8)
    stored_pixels[BOX[1] : BOX[3], BOX[0] : BOX[2]] = 255
    Image.fromarray(stored_pixels).save(tmp_path / "a.jpg", exif=exif, quality=100)
    upright_pixels = cv2.imread(str(tmp_path / "a.jpg"), cv2.IMREAD_GRAYSCALE)
    x, y, width, height = cv2.boundingRect(np.uint8(upright_pixels > 127))
    expected_box = (x, y, x + width, y + height)
    # Only swapped sides in the stated size show that a tool ignored the tag.
    uses_stored_pixels = not tool_applies_exif and orientation >= 5
    annotation = (
        make_voc_xml([("c", BOX)])
        if uses_stored_pixels
        else make_voc_xml([("c", expected_box)], upright_pixels.shape[::-1])
    )
    assert read_annotations(write_files(tmp_path, {"a.xml": annotation})) == {
        "a.jpg": [("c", expected_box)]
    }
