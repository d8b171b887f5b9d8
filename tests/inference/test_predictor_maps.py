"""Anomaly regions and polygons, from backends whose maps are computed from the tile's pixels."""

import cv2
import numpy as np
import pytest
from support.map_backend import MapBackend

from flawline.inference.predictor import TiledPredictor
from flawline.postprocess.nms import MAX_DETECTIONS, NmsConfig
from flawline.structures.geometry import InputGeometry
from flawline.structures.measurements import measure_outline
from flawline.utils.errors import FlawlineError

WHOLE = InputGeometry((512, 512), scale=1.0)
TILED = InputGeometry((128, 128), scale=1.0)


def predict_image(image, backend, geometry=WHOLE, anomaly_label=1, **options):
    predictor = TiledPredictor(backend, geometry, NmsConfig("plain"), anomaly_label)
    return predictor.predict([image], **options)[0][0]


def predict_map(scores, size=None, detections=None, **options):
    """Return the prediction for an anomaly map, with class `detections` (x0, y0, x1, y1, score)."""
    outputs = {"anomaly_map": np.float32(scores)}
    if detections:
        outputs |= {"boxes": np.float32(detections)[:, :4], "scores": np.float32(detections)[:, 4:]}
    image = np.zeros(size or np.multiply(scores.shape, 16), np.uint8)
    return predict_image(image, lambda tiles, _: [outputs], **options)


def compute_sigmoid(logits):
    return 1 / (1 + np.exp(-np.asarray(logits, np.float64)))


def make_map(*rows):
    """Return a background of 8x12 cells, with the logits `rows` from the cell (2, 2)."""
    logits = np.full((8, 12), -6.9)
    logits[2 : 2 + len(rows), 2 : 2 + len(rows[0])] = rows
    return compute_sigmoid(logits)


def test_region_has_the_cells_above_half_of_the_peak_logit():
    prediction = predict_map(make_map([-4, -2, 1.1, -2, -3]), min_score=0.01)  # the level is -2.9
    assert prediction.boxes.tolist() == [[48, 32, 96, 48]]
    assert prediction.labels.tolist() == [1]
    assert prediction.scores == pytest.approx([compute_sigmoid(1.1)])
    assert prediction.polygons is None


def test_weaker_peak_on_the_slope_of_a_stronger_one_is_a_separate_region():
    prediction = predict_map(make_map([9.1, 2, -1, -2.5, 0]), min_score=0.01)
    assert prediction.boxes.tolist() == [[32, 32, 64, 48], [96, 32, 112, 48]]
    assert prediction.scores[1] == 0.5


@pytest.mark.parametrize("score", [0.002, 0.5, 1.0])
def test_uniform_map_is_one_region(score):
    prediction = predict_map(np.full((4, 6), score), with_polygons=True)
    assert prediction.boxes.tolist() == [[0, 0, 96, 64]]
    assert prediction.polygons[0].tolist() == [[0, 0], [96, 0], [96, 64], [0, 64]]


def test_cells_of_only_padding_do_not_count():
    scores = np.zeros((4, 4))
    scores[3, :], scores[:, 3], scores[2, 2] = 0.9, 0.9, 0.5
    prediction = predict_map(scores, size=(40, 44))
    assert prediction.boxes.tolist() == [[32, 32, 44, 40]]
    assert prediction.scores.tolist() == [0.5]


@pytest.mark.parametrize(
    ("detection", "expected_labels"),
    [
        ((36, 36, 44, 44, 0.5), [0]),
        ((36, 36, 44, 44, 0.4), [1, 0]),
        ((64, 36, 72, 44, 0.9), [0, 1]),
    ],
)
def test_covering_detection_of_at_least_its_score_drops_a_region(detection, expected_labels):
    prediction = predict_map(make_map([0, -1]), detections=[detection], min_score=0.01)
    assert prediction.labels.tolist() == expected_labels


def test_detection_anywhere_on_a_plateau_covers_its_region():
    prediction = predict_map(
        make_map([0, 0, 0]), detections=[(68, 36, 76, 44, 0.5)], min_score=0.01
    )
    assert prediction.labels.tolist() == [0]


def test_small_detection_does_not_cover_a_large_region():
    scores = make_map([0] + [-1] * 9)
    prediction = predict_map(scores, detections=[(36, 36, 44, 44, 0.9)], min_score=0.01)
    assert prediction.labels.tolist() == [0, 1]


@pytest.mark.parametrize("seed", range(6))
def test_min_score_only_shortens_and_the_highest_cell_is_kept(seed):
    rng = np.random.default_rng(seed)
    image = rng.integers(0, 256, rng.integers(20, 400, 2), np.uint8)
    tile_maps = []

    def run_random_backend(tiles, _):
        tile_rng = np.random.default_rng(seed)
        for tile in tiles:
            logits = tile_rng.normal(-5, 2, np.array(tile.shape) // 16)
            scores = compute_sigmoid(logits).astype(np.float32)
            tile_maps.append(scores[: -(-image.shape[0] // 16), : -(-image.shape[1] // 16)])
            yield {"anomaly_map": scores}

    full = predict_image(image, run_random_backend, TILED, with_polygons=True)
    assert full.scores[0] == max(scores.max() for scores in tile_maps)
    assert len(full.scores) <= MAX_DETECTIONS
    assert (np.diff(full.scores) <= 0).all()
    assert (full.boxes >= 0).all()
    assert (full.boxes[:, 2:] <= image.shape[::-1]).all()
    assert all(np.isfinite(polygon).all() and len(polygon) >= 3 for polygon in full.polygons)
    for min_score in (0.05, 0.3, 1.0):
        short = predict_image(image, run_random_backend, TILED, min_score=min_score)
        assert np.array_equal(short.boxes, full.boxes[full.scores >= min_score])
    top = predict_image(image, run_random_backend, TILED, min_score=1.0, min_detection_count=1)
    assert np.array_equal(top.boxes, full.boxes[:1])


def test_anomaly_across_tiles_is_one_region_and_needs_no_full_image_pass():
    image = np.zeros((150, 301), np.uint8)
    image[60:100, 40:260] = 200
    backend = MapBackend("anomaly_map")
    geometry = InputGeometry((128, 128), 1.0, full_image_scale=0.4)
    prediction = predict_image(image, backend, geometry, min_score=0.2, with_polygons=True)
    assert prediction.boxes == pytest.approx(np.array([[40, 60, 260, 100]]), abs=8)
    assert measure_outline(prediction.polygons)[:2] == pytest.approx((220, 40), abs=6)
    assert set(backend.tile_shapes) == {(128, 128)}


def test_full_image_pass_keeps_anomalies_and_polygons():
    image = np.zeros((320, 320), np.uint8)
    cv2.circle(image, (120, 120), 100, 255, cv2.FILLED)
    image[272:304, 272:304] = 120  # below the level of a class detection
    geometry = InputGeometry((128, 128), 1.0, full_image_scale=0.4)
    backend = MapBackend("boxes", "mask", "anomaly_map")
    prediction = predict_image(image, backend, geometry, min_score=0.01, with_polygons=True)
    assert prediction.labels.tolist() == [0, 1]
    assert measure_outline(prediction.polygons[:1]).area == pytest.approx(np.pi * 100**2, rel=0.01)


@pytest.mark.parametrize(("names", "anomaly_label"), [(["anomaly_map"], None), (["boxes"], 1)])
def test_missing_output_is_an_error(names, anomaly_label):
    with pytest.raises(FlawlineError, match="has no output"):
        predict_image(np.zeros((64, 64), np.uint8), MapBackend(*names), WHOLE, anomaly_label)


def trace_image(image, geometry=WHOLE, mask_gain=1.0, **options):
    backend = MapBackend("boxes", "mask", mask_gain=mask_gain)
    return predict_image(image, backend, geometry, None, with_polygons=True, **options)


@pytest.mark.parametrize("mask_gain", [1.0, 0.02])
def test_polygon_has_sub_cell_accuracy_however_faint_the_mask(mask_gain):
    image = np.zeros((64, 96), np.uint8)
    image[21:32, 10:71] = 255  # two of the edges halve a cell
    (polygon,) = trace_image(image, mask_gain=mask_gain).polygons
    assert polygon.dtype == np.float32
    assert [*polygon.min(axis=0), *polygon.max(axis=0)] == pytest.approx([10, 21, 71, 32], abs=0.1)


@pytest.mark.parametrize("geometry", [WHOLE, TILED])
def test_curved_crack_is_traced_across_tile_seams(geometry):
    y, x = np.mgrid[:171, :301] + 0.5
    image = np.uint8(255) * ((abs(np.hypot(x - 150, y - 10) - 130) < 3) & (y > 10))
    prediction = trace_image(image, geometry)
    length, width, area = measure_outline(prediction.polygons[:1])
    assert length == pytest.approx(np.pi * 130, rel=0.02)
    assert (width, area) == pytest.approx((6, 6 * np.pi * 130), rel=0.06)


def test_polygon_keeps_a_hole_and_leaves_out_a_neighbour():
    y, x = np.mgrid[:128, :160] + 0.5
    image = np.uint8(255) * (abs(np.hypot(x - 60, y - 60) - 40) < 3)
    image[20:100, 108:140] = 200
    prediction = trace_image(image)
    length, _, area = measure_outline(prediction.polygons[:1])
    assert (length, area) == pytest.approx((80 * np.pi, 480 * np.pi), rel=0.04)
    assert prediction.polygons[0][:, 0].max() < 104


def test_crack_with_a_gap_is_one_polygon_of_its_whole_length():
    mask = np.zeros((32, 64), np.float32)
    mask[10:12, 5:25] = mask[10:12, 30:55] = 1
    outputs = {"boxes": np.float32([[10, 20, 110, 24]]), "scores": np.ones((1, 1)), "mask": mask}
    image = np.zeros((64, 128), np.uint8)
    prediction = predict_image(image, lambda *_: [outputs], WHOLE, None, with_polygons=True)
    length, _, area = measure_outline(prediction.polygons)
    assert (length, area) == pytest.approx((100, 360), rel=0.04)


def test_polygon_is_the_box_where_the_mask_is_empty():
    image = np.zeros((64, 64), np.uint8)
    image[10:20, 30:50] = 255
    (polygon,) = trace_image(image, mask_gain=0).polygons
    assert polygon.tolist() == [[30, 10], [50, 10], [50, 20], [30, 20]]


def test_nothing_is_traced_below_min_score(monkeypatch):
    monkeypatch.delattr("flawline.postprocess.maps.TiledMap.sample_window")
    image = np.zeros((200, 200), np.uint8)
    image[10:20, 30:50] = 159
    prediction = trace_image(image, TILED, min_score=0.5, min_detection_count=1)
    assert prediction.scores.tolist() == [0.25]
