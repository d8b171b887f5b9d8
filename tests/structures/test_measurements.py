"""`measure_outline` on shapes of a known size, as exact polygons and as pixel staircases."""

import cv2
import numpy as np
import pytest

from flawline.structures.measurements import measure_outline
from flawline.structures.prediction import convert_box_to_ring


def rotate_ring(ring, degrees):
    points = (np.asarray(ring) @ [1, 1j]) * np.exp(1j * np.radians(degrees))
    return np.stack([points.real, points.imag], axis=1)


def make_arc(radius, degrees):
    angles = np.radians(np.linspace(0, degrees, 180))
    return radius * np.stack([np.cos(angles), np.sin(angles)], axis=1)


def convert_to_staircase(ring):
    """Return the rings along the edges of the pixels whose centres are inside `ring`."""
    ring = np.float32(ring - ring.min(axis=0) + 2.3)
    mask = np.zeros(8 * (ring.max(axis=0)[::-1].astype(int) + 3), np.uint8)
    cv2.fillPoly(mask, [np.int32(np.round(8 * ring))], 1)
    doubled_mask = mask[4::8, 4::8].repeat(2, axis=0).repeat(2, axis=1)
    contours, _ = cv2.findContours(doubled_mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    return [np.float32((contour[:, 0] + 1) // 2) for contour in contours]


@pytest.fixture(params=["exact", "staircase"])
def measure_ring(request):
    if request.param == "exact":
        return lambda ring: measure_outline([ring])
    return lambda ring: measure_outline(convert_to_staircase(ring))


@pytest.mark.parametrize(("width", "height"), [(30, 30), (7, 20), (100, 1), (3, 90), (1, 1)])
def test_box_has_its_exact_sides(width, height):
    measurement = measure_outline([convert_box_to_ring([5, 7, 5 + width, 7 + height])])
    expected = max(width, height), min(width, height), width * height
    assert measurement == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(("length", "width"), [(150, 3), (120, 12), (90, 30), (60, 40), (50, 50)])
def test_rectangle_at_every_angle(measure_ring, length, width):
    for degrees in range(0, 180, 5):
        measurement = measure_ring(rotate_ring(convert_box_to_ring([0, 0, length, width]), degrees))
        assert measurement.length == pytest.approx(length, abs=3), degrees
        assert measurement.width == pytest.approx(width, abs=min(2, 0.25 * width)), degrees


@pytest.mark.parametrize("radius", [5, 20, 80])
def test_disc_has_its_diameter_as_length_and_width(measure_ring, radius):
    length, width, area = measure_ring(make_arc(radius, 358))
    assert (length, width) == pytest.approx((2 * radius, 2 * radius), abs=1.5)
    assert area == pytest.approx(np.pi * radius**2, rel=0.05)


@pytest.mark.parametrize("degrees", [60, 180, 320])
@pytest.mark.parametrize(("radius", "width"), [(40, 3), (100, 2), (100, 16)])
def test_length_follows_an_arc(measure_ring, radius, width, degrees):
    outer, inner = make_arc(radius + width / 2, degrees), make_arc(radius - width / 2, degrees)
    measurement = measure_ring(np.concatenate([outer, inner[::-1]]))
    assert measurement.length == pytest.approx(radius * np.radians(degrees), rel=0.04)
    assert measurement.width == pytest.approx(width, rel=0.12)


@pytest.mark.parametrize("degrees", [0, 20, 45, 70])
def test_length_follows_a_zigzag(measure_ring, degrees):
    path = np.array([(30 * index, 40 * (index % 2)) for index in range(7)])  # six segments of 50
    ring = np.concatenate([path, path[::-1] + np.array([0, 5])])  # 5 * 30 / 50 = 3 pixels wide
    measurement = measure_ring(rotate_ring(ring, degrees))
    assert measurement.length == pytest.approx(300, rel=0.04)
    assert measurement.width == pytest.approx(3, rel=0.12)


def test_hole_is_subtracted_and_an_island_in_it_is_added():
    rings = [convert_box_to_ring([start, start, 50 - start, 50 - start]) for start in (2, 0, 20)]
    assert measure_outline(rings).area == 50**2 - 46**2 + 10**2
    assert measure_outline(rings[:2]).length == pytest.approx(4 * 48, rel=0.02)


def test_degenerate_outlines_have_no_area():
    assert measure_outline([]) == (0, 0, 0)
    assert measure_outline([np.ones((4, 2))]) == (0, 0, 0)
    assert measure_outline([convert_box_to_ring([0, 3, 10, 3])]) == (10, 0, 0)
