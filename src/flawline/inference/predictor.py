"""The tiled predictor, which training's validation and `Inspector` share."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from flawline.postprocess.cutoff import ScoreCutoff
from flawline.postprocess.full_image import merge_full_image_detections, resize_for_full_image_pass
from flawline.postprocess.image_maps import ImageMaps
from flawline.postprocess.nms import MIN_SCORE, NMS_IOU, NmsConfig, select_detections
from flawline.postprocess.tiles import compute_tile_boxes, crop_tile, merge_tile_detections
from flawline.structures.geometry import SIZE_DIVISOR, InputGeometry, Size, get_image_size
from flawline.structures.prediction import Prediction

NetworkOutputs = Mapping[str, np.ndarray]  # of one tile, by output name, without a batch axis
# Runs a network. Takes padded uint8 tiles and their count, and yields their outputs in order.
Backend = Callable[[Iterable[np.ndarray], int], Iterable[NetworkOutputs]]


@dataclass(frozen=True)
class TiledPredictor:
    """Tiling, a network, NMS and merging: from preprocessed images to detections.

    Attributes:
        anomaly_label: The class index of the regions in the output `anomaly_map`. None ignores
            that output.
    """

    backend: Backend
    geometry: InputGeometry
    nms_config: NmsConfig
    anomaly_label: int | None = None

    def predict(
        self,
        images: Sequence[np.ndarray],
        min_score: float = MIN_SCORE,
        nms_ious: Sequence[float] = (NMS_IOU,),
        with_polygons: bool = False,
        min_detection_count: int = 0,
    ) -> list[list[Prediction]]:
        """Return each preprocessed image's prediction at each of `nms_ious`, in its pixels.

        Args:
            min_score: It only shortens the predictions.
            nms_ious: The network runs once for all of them.
            with_polygons: Whether to trace the outlines of the detections from `min_score`.
            min_detection_count: The number of top detections that `min_score` does not remove.
        """
        tile_size, full_image_scale = self.geometry.input_size, self.geometry.full_image_scale
        tile_boxes = [compute_tile_boxes(get_image_size(image), tile_size) for image in images]
        cutoff = ScoreCutoff(min_score, min_detection_count)
        # A low-score fragment can extend a high-score defect, so merging needs all detections.
        needs_merging = full_image_scale or any(len(boxes) > 1 for boxes in tile_boxes)
        tile_cutoff = ScoreCutoff() if needs_merging else cutoff
        outputs = self._run_tiles(images, tile_boxes, tile_cutoff, nms_ious, with_polygons)
        results = []
        for image, (predictions, maps) in zip(images, outputs, strict=True):
            # The shrunk image's maps are not used: the anomaly model has not seen that scale.
            if full_image_scale and maps.has_class_scores:
                predictions = self._add_full_image_pass(
                    image, predictions, full_image_scale, nms_ious
                )
            results.append(
                [
                    maps.complete_prediction(prediction, cutoff, with_polygons)
                    for prediction in predictions
                ]
            )
        return results

    def predict_tiles(
        self,
        images: Sequence[np.ndarray],
        tile_boxes: Sequence[np.ndarray],
        min_score: float,
        nms_ious: Sequence[float] = (NMS_IOU,),
    ) -> list[list[Prediction]]:
        """Return the class detections in each image's `tile_boxes` (T, 4), at each of `nms_ious`.

        Unlike `predict`, it has no full-image pass, no anomalies and no polygons.
        """
        outputs = self._run_tiles(images, tile_boxes, ScoreCutoff(min_score), nms_ious, False)
        return [predictions for predictions, _ in outputs]

    def _run_tiles(
        self,
        images: Sequence[np.ndarray],
        tile_boxes: Sequence[np.ndarray],
        cutoff: ScoreCutoff,
        nms_ious: Sequence[float],
        keep_masks: bool,
    ) -> list[tuple[list[Prediction], ImageMaps]]:
        """Return each image's merged class detections at each of `nms_ious`, and its maps."""
        # Tiles of one padded size are made consecutive, so that a backend can batch them.
        order = sorted(range(len(images)), key=lambda index: _get_padded_size(tile_boxes[index]))
        tiles = [(index, box) for index in order for box in tile_boxes[index]]
        crops = (crop_tile(images[index], box) for index, box in tiles)
        by_image: list[list[list[Prediction]]] = [[] for _ in tile_boxes]
        image_maps = [ImageMaps(self.anomaly_label, keep_masks) for _ in tile_boxes]
        for (index, box), outputs in zip(tiles, self.backend(crops, len(tiles)), strict=True):
            image_maps[index].add_tile(box, outputs)
            size = tuple(box[2:] - box[:2])
            by_image[index].append(
                [self._select_detections(outputs, size, cutoff, iou) for iou in nms_ious]
            )
        return [
            ([merge_tile_detections(at_iou, boxes) for at_iou in zip(*by_tile, strict=True)], maps)
            for by_tile, boxes, maps in zip(by_image, tile_boxes, image_maps, strict=True)
        ]

    def _select_detections(
        self, outputs: NetworkOutputs, size: Size, cutoff: ScoreCutoff, nms_iou: float
    ) -> Prediction:
        if "boxes" not in outputs:
            return Prediction(
                np.zeros((0, 4), np.float32), np.zeros(0, int), np.zeros(0, np.float32)
            )
        boxes, scores, variances = outputs["boxes"], outputs["scores"], outputs.get("variances")
        # With the other kinds, the top detection need not have the highest raw score.
        is_top_known = cutoff.min_count and self.nms_config.kind in ("vote", "plain")
        min_score = cutoff.get_lowest_score(float(scores.max(initial=0)) if is_top_known else 0)
        return select_detections(
            boxes, scores, size, min_score, nms_iou, self.nms_config, variances
        )

    def _add_full_image_pass(
        self, image: np.ndarray, tiled: list[Prediction], scale: float, nms_ious: Sequence[float]
    ) -> list[Prediction]:
        small_image = resize_for_full_image_pass(image, scale)
        small_size = get_image_size(small_image)
        image_box = compute_tile_boxes(small_size, small_size)
        (full_image,) = self.predict_tiles([small_image], [image_box], MIN_SCORE, nms_ious)
        sizes = small_size, get_image_size(image), self.geometry.input_size
        return [
            merge_full_image_detections(*pair, *sizes)
            for pair in zip(tiled, full_image, strict=True)
        ]


def _get_padded_size(tile_boxes: np.ndarray) -> list[int]:
    """Return the padded width and height that all of an image's `tile_boxes` share."""
    return [math.ceil(side / SIZE_DIVISOR) * SIZE_DIVISOR for side in tile_boxes[0, 2:].tolist()]
