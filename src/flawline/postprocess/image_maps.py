"""What the dense outputs of one image add to its class detections: anomalies and polygons."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np

from flawline.postprocess.anomalies import detect_anomalies, estimate_background
from flawline.postprocess.cutoff import ScoreCutoff
from flawline.postprocess.maps import ANOMALY_STRIDE, TiledMap
from flawline.postprocess.tracing import trace_anomaly_polygon, trace_mask_polygon
from flawline.structures.polygons import MASK_STRIDE
from flawline.structures.prediction import Prediction, convert_box_to_ring
from flawline.utils.errors import FlawlineError


class ImageMaps:
    """The outputs `mask` and `anomaly_map` of one image's tiles.

    Attributes:
        has_class_scores: Whether the network also has the outputs `boxes` and `scores`.
    """

    def __init__(self, anomaly_label: int | None, keep_mask: bool) -> None:
        """Keep `anomaly_map` unless `anomaly_label` is None, and `mask` if `keep_mask`."""
        self.has_class_scores = False
        self._anomaly_label, self._keep_mask = anomaly_label, keep_mask
        self._mask, self._anomaly_map = TiledMap(MASK_STRIDE), TiledMap(ANOMALY_STRIDE)
        # Predictions at different NMS thresholds share most of their boxes.
        self._polygon_cache: dict[tuple[bytes, bool], np.ndarray] = {}

    def add_tile(self, tile_box: np.ndarray, outputs: Mapping[str, np.ndarray]) -> None:
        """Add the `outputs` of the tile at `tile_box`. Raises if a required output is missing."""
        self.has_class_scores = "boxes" in outputs
        required_name = "boxes" if self._anomaly_label is None else "anomaly_map"
        if required_name not in outputs:
            raise FlawlineError(
                f"The model has no output {required_name!r}, which an anomaly_label of "
                f"{self._anomaly_label} requires. Copy the bundle again."
            )
        if self._anomaly_label is not None:
            self._anomaly_map.add_tile(tile_box, outputs["anomaly_map"])
        if self._keep_mask and "mask" in outputs:
            self._mask.add_tile(tile_box, outputs["mask"])

    def complete_prediction(
        self, detections: Prediction, cutoff: ScoreCutoff, with_polygons: bool
    ) -> Prediction:
        """Return the class `detections` and the anomalies that `cutoff` keeps.

        `with_polygons` traces those from `cutoff.min_score`, if the network has a map for them.
        """
        prediction = self._append_anomalies(detections, cutoff)
        indices = cutoff.select_indices(prediction.scores)
        prediction = prediction[indices]
        if not with_polygons or not (self._mask.tile_values or self._anomaly_map.tile_values):
            return prediction
        is_anomaly = indices >= len(detections.scores)
        is_traced = prediction.scores >= np.float64(cutoff.min_score)
        polygons = [
            self._trace_polygon(box, is_anomaly[row])
            if is_traced[row]
            else convert_box_to_ring(box)
            for row, box in enumerate(prediction.boxes)
        ]
        return replace(prediction, polygons=polygons)

    def _append_anomalies(self, detections: Prediction, cutoff: ScoreCutoff) -> Prediction:
        """Return `detections`, followed by the anomalies that `cutoff` may keep."""
        if self._anomaly_label is None:
            return detections
        top_score = max(self._anomaly_map.compute_maximum(), detections.scores.max(initial=0))
        min_score = cutoff.get_lowest_score(float(top_score))
        anomalies = detect_anomalies(self._anomaly_map, self._anomaly_label, detections, min_score)
        return Prediction(
            np.concatenate([detections.boxes, anomalies.boxes]),
            np.concatenate([detections.labels, anomalies.labels]),
            np.concatenate([detections.scores, anomalies.scores]),
        )

    @cached_property
    def _anomaly_background(self) -> float:
        return estimate_background(self._anomaly_map)

    def _trace_polygon(self, box: np.ndarray, is_anomaly: bool) -> np.ndarray:
        """Return the ring of `box` in its map, or its corners if the network has no `mask`."""
        key = box.tobytes(), is_anomaly
        if key not in self._polygon_cache:
            if is_anomaly:
                polygon = trace_anomaly_polygon(self._anomaly_map, box, self._anomaly_background)
            elif self._mask.tile_values:
                polygon = trace_mask_polygon(self._mask, box)
            else:
                polygon = convert_box_to_ring(box)
            self._polygon_cache[key] = polygon
        return self._polygon_cache[key]
