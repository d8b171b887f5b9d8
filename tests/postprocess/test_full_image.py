"""Merging the full-image pass with the tiles' detections."""

from support.structures import make_prediction

from flawline.postprocess.full_image import merge_full_image_detections


def test_large_box_replaces_its_fragments_and_nothing_else():
    tiled = make_prediction(
        (350, 350, 670, 670, 0, 0.875),
        (2000, 2000, 2300, 2300, 0, 0.75),  # scores too high to be replaced by the box at 0.125
        (900, 420, 905, 425, 0, 0.625),  # a separate small defect inside the large box
        (700, 700, 1020, 1020, 0, 0.25),
    )
    full_image = make_prediction(
        (100, 100, 250, 250, 0, 0.5),
        (0, 900, 220, 902, 0, 0.375),  # thin, so it is left to the tiles
        (480, 480, 650, 650, 0, 0.125),
    )
    merged = merge_full_image_detections(tiled, full_image, (1024, 1024), (4096, 4096), (320, 320))
    assert merged.scores.tolist() == [0.875, 0.75, 0.625, 0.125]
    assert merged.boxes[0].tolist() == [400, 400, 1000, 1000]
    assert full_image.scores[0] == 0.5
