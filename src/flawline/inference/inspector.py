"""From an image to a verdict. Pruning, evaluation and prediction all go through this class."""

import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np

from flawline.imaging.decode import decode_pixels, read_file
from flawline.imaging.depth import convert_to_8_bits
from flawline.imaging.enhance import apply_chain
from flawline.inference.bundle import MODEL_FILE, Manifest, compute_model_id
from flawline.inference.onnx_backend import OnnxBackend
from flawline.inference.parts import combine_results, hash_pixels
from flawline.inference.predictor import TiledPredictor
from flawline.inference.results import Defect, Inspection, PartInspection, Verdict
from flawline.inference.session import Device
from flawline.postprocess.nms import MAX_DETECTIONS, MIN_SCORE
from flawline.structures.boxes import clip_boxes, rescale_boxes
from flawline.structures.geometry import Size, get_image_size
from flawline.structures.prediction import Prediction
from flawline.utils.errors import FlawlineError

ImageSource = np.ndarray | bytes | str | os.PathLike[str]

# An image of a wrong size still has its defects listed, unless it exceeds both of these.
_MAX_OVERSIZE_FACTOR, _MAX_OVERSIZE_PIXELS = 4, 4_000_000


class BundleInspector:
    """Inspects images with an ONNX model and its manifest."""

    def __init__(
        self, model_file: Path, manifest: Manifest, threads: int = 0, device: Device = "cpu"
    ) -> None:
        """Load `model_file` on `device`. A `threads` of 0 uses every core."""
        self.manifest = manifest
        self.model_id: str | None = None
        self.version: int | None = None
        geometry = manifest.preprocessing.geometry
        backend = OnnxBackend(model_file, geometry, threads, device)
        self._predictor = TiledPredictor(
            backend, geometry, manifest.nms_config, manifest.anomaly_label
        )

    @classmethod
    def from_bundle(cls, directory: Path, threads: int = 0, device: Device = "cpu") -> Self:
        """Return an inspector for the bundle in `directory`, whose checksums must hold."""
        inspector = cls(directory / MODEL_FILE, Manifest.read(directory), threads, device)
        inspector.model_id = compute_model_id(directory)
        inspector.manifest.thresholds  # noqa: B018 (raises now, and not at the first image)
        return inspector

    def __call__(self, image: ImageSource, min_score: float | None = None) -> Inspection:
        """Return the result for `image`. Bad input gives the verdict "error", and does not raise.

        Args:
            image: A path, a file's bytes, or a uint8 or uint16 array in grey, BGR or BGRA.
            min_score: The score from which defects are listed; None uses the thresholds. It never
                changes the verdict.
        """
        if min_score is not None and math.isnan(min_score):
            return self.create_error_result("min_score is nan. Give a number from 0 to 1, or None.")
        lowest_score = self.manifest.thresholds.min(initial=1 if min_score is None else min_score)
        try:
            prediction = self.detect_defects(self.read_pixels(image), lowest_score)
        except FlawlineError as error:
            return self.create_error_result(str(error))
        return self.compute_verdict(prediction, min_score)

    def inspect_part(
        self,
        images: Iterable[ImageSource],
        min_score: float | None = None,
        min_image_count: int | None = None,
    ) -> PartInspection:
        """Return the result for the part that `images` show. Bad input gives the verdict "error".

        Args:
            images: A list of images, each as `__call__` takes it.
            min_score: As for `__call__`.
            min_image_count: The number of distinct images below which the part never passes. It
                can raise the bundle's count, but not lower it.
        """
        if isinstance(images, np.ndarray | bytes | str) or not isinstance(images, Iterable):
            return self.create_part_error_result(
                f"images has the type {type(images).__name__}. Give a list of images."
            )
        results, image_hashes = [], []
        for image in images:
            pixels, result = self.read_and_inspect(image, min_score)
            results.append(result)
            image_hashes.append(hash_pixels(pixels))
        return self.compute_part_verdict(results, image_hashes, min_image_count)

    def read_and_inspect(
        self, image: ImageSource, min_score: float | None
    ) -> tuple[np.ndarray | None, Inspection]:
        """Return the uint8 pixels of `image`, or None if it is unreadable, and its result."""
        try:
            pixels = self.read_pixels(image)
        except FlawlineError as error:
            return None, self.create_error_result(str(error))
        return pixels, self(pixels, min_score)

    def compute_part_verdict(
        self, results: list[Inspection], image_hashes: list[bytes], min_image_count: int | None
    ) -> PartInspection:
        """Return a part's result from each image's result and `hash_pixels`. See `inspect_part`."""
        bundle_count = self.manifest.parts.min_image_count if self.manifest.parts else 1
        expected_count = max(bundle_count, min_image_count or 1)
        result = combine_results(results, len(set(image_hashes)), expected_count)
        return replace(result, model=self.model_id, version=self.version)

    def create_part_error_result(self, message: str) -> PartInspection:
        """Return the verdict "error" with `message`, for a part without any inspected image."""
        return PartInspection("error", [], message, self.model_id, self.version)

    def read_pixels(self, image: ImageSource) -> np.ndarray:
        """Return `image` as 8-bit grey or BGR. An oversized file is rejected from its header."""
        if isinstance(image, bytes):
            pixels = decode_pixels(image, "The upload", self._reject_oversize)
        elif isinstance(image, str | os.PathLike):
            pixels = decode_pixels(read_file(Path(image)), Path(image), self._reject_oversize)
        else:
            pixels = _validate_array(image)
        self._reject_oversize(get_image_size(pixels))
        return convert_to_8_bits(pixels, self.manifest.preprocessing.depth_curve)

    def _reject_oversize(self, size: Size) -> None:
        """Raise if an image of `size` is so far above the size limits that it is not run."""
        limits = self.manifest.limits
        pixel_count = size[0] * size[1]
        if not limits or pixel_count <= _MAX_OVERSIZE_PIXELS:
            return
        if pixel_count > _MAX_OVERSIZE_FACTOR * limits.width[1] * limits.height[1]:
            raise FlawlineError(str(limits.check_size(size)))

    def create_error_result(self, message: str) -> Inspection:
        """Return the verdict "error" with `message`, for an image that could not be inspected."""
        return Inspection("error", [], message, self.model_id, self.version)

    def compute_verdict(self, prediction: Prediction, min_score: float | None = None) -> Inspection:
        """Apply the thresholds and rules to `prediction`, and list defects from `min_score`."""
        manifest = self.manifest
        min_scores = manifest.thresholds[prediction.labels] if min_score is None else min_score
        is_ignored = manifest.rules.get_ignored_mask(prediction.boxes)
        listed = prediction[(prediction.scores >= np.asarray(min_scores, np.float64)) & ~is_ignored]
        defects = [self._create_defect(listed, index) for index in range(len(listed.scores))]
        if prediction.quality_error:
            return replace(self.create_error_result(prediction.quality_error), defects=defects)
        class_scores = manifest.compute_class_scores(prediction)
        verdict: Verdict = "fail" if (class_scores >= manifest.thresholds).any() else "pass"
        score = float(class_scores.max(initial=0))
        return Inspection(verdict, defects, None, self.model_id, self.version, score)

    def _create_defect(self, prediction: Prediction, index: int) -> Defect:
        """Return the detection `index` of `prediction`, measured if the pixel size is known."""
        manifest, polygon = self.manifest, prediction.get_polygon(index)
        return Defect(
            manifest.classes[prediction.labels[index]],
            float(prediction.scores[index]),
            prediction.boxes[index].tolist(),
            polygon.tolist(),
            *(manifest.rules.measure_polygon(polygon) if manifest.mm_per_pixel else ()),
        )

    def detect_defects(
        self, image: np.ndarray, min_score: float = MIN_SCORE, with_polygons: bool = True
    ) -> Prediction:
        """Return the detections from `min_score` in the decoded `image`, in its pixels.

        Lower detections are included, without outlines, where the image's score depends on them.
        `with_polygons=False` skips the tracing, unless the rules limit a size in millimetres.
        """
        nms_ious = [self.manifest.nms_iou]
        return self.detect_at_nms_thresholds(image, nms_ious, min_score, with_polygons)[0]

    def detect_at_nms_thresholds(
        self,
        image: np.ndarray,
        nms_ious: Sequence[float],
        min_score: float = MIN_SCORE,
        with_polygons: bool = True,
    ) -> list[Prediction]:
        """Return `detect_defects` at each of `nms_ious`, from a single pass of the network."""
        preprocessing, limits = self.manifest.preprocessing, self.manifest.limits
        resized_image = preprocessing.resize_image(image)
        size, resized_size = get_image_size(image), get_image_size(resized_image)
        enhanced_image = apply_chain(resized_image, preprocessing.chain)
        rules = self.manifest.rules
        (in_resized_image,) = self._predictor.predict(
            [enhanced_image],
            MIN_SCORE if rules.has_mm_limits else min_score,  # any outline may decide the score
            nms_ious,
            with_polygons=with_polygons or rules.has_mm_limits,
            min_detection_count=MAX_DETECTIONS if rules.has_exemptions else 1,
        )
        predictions = [
            _rescale_prediction(prediction, resized_size, size) for prediction in in_resized_image
        ]
        if not limits:
            return predictions
        part_fails = self.manifest.fails_part(predictions[0])
        if error := limits.check_size(size) or limits.check_quality(resized_image, part_fails):
            return [replace(prediction, quality_error=error) for prediction in predictions]
        return predictions


def _rescale_prediction(prediction: Prediction, source_size: Size, size: Size) -> Prediction:
    """Return `prediction` for its image resized from `source_size` to `size`, clipped to it."""
    boxes = clip_boxes(rescale_boxes(prediction.boxes, source_size, size), (0, 0, *size))
    polygons = prediction.polygons
    if polygons is not None:
        scales, bounds = np.divide(size, source_size).astype(np.float32), np.array(size, np.float32)
        polygons = [np.minimum(np.maximum(polygon * scales, 0), bounds) for polygon in polygons]
    return replace(prediction, boxes=boxes, polygons=polygons)


def _validate_array(image: object) -> np.ndarray:
    """Return `image` as a contiguous grey or BGR array, or raise FlawlineError."""
    if not isinstance(image, np.ndarray):  # such as the None of a camera that dropped a frame
        raise FlawlineError(
            f"The image has the type {type(image).__name__}. Give a path, bytes or a numpy array."
        )
    has_image_shape = image.ndim == 2 or image.shape[2:] in ((1,), (3,), (4,))
    if image.dtype not in (np.uint8, np.uint16) or not image.size or not has_image_shape:
        raise FlawlineError(
            f"The image is a {image.dtype} array of shape {image.shape}. Give uint8 or uint16, of "
            "shape (height, width) for grey or (height, width, 3) for BGR."
        )
    if image.ndim == 3:
        image = image[..., 0] if image.shape[2] == 1 else image[..., :3]
    return np.ascontiguousarray(image)
