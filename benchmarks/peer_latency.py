"""Minimal ONNX Runtime inference for Ultralytics models, without that library's overhead."""

import math
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from onnxruntime import quantization

from flawline.inference.session import open_session
from flawline.structures.geometry import Size

# Ultralytics' defaults.
_MIN_SCORE = 0.25
_NMS_IOU = 0.7
_PAD_VALUE = 114
_STRIDE = 32

_CALIBRATION_IMAGE_COUNT = 32


def compute_input_size(images: list[np.ndarray], longer_side: int) -> Size:
    """Return the input size of Ultralytics' rectangular inference for the median of `images`."""
    height, width = np.median([image.shape[:2] for image in images], axis=0)
    scale = longer_side / max(width, height)
    width, height = (math.ceil(round(side * scale) / _STRIDE) * _STRIDE for side in (width, height))
    return width, height


def _preprocess_image(image: np.ndarray, input_size: Size) -> np.ndarray:
    """Letterbox the grey or BGR `image`. Returns a float32 RGB batch (1, 3, H, W) from 0 to 1."""
    width, height = input_size
    scale = min(width / image.shape[1], height / image.shape[0])
    image = cv2.resize(image, None, fx=scale, fy=scale)
    bottom_padding, right_padding = height - image.shape[0], width - image.shape[1]
    image = cv2.copyMakeBorder(
        image, 0, bottom_padding, 0, right_padding, cv2.BORDER_CONSTANT, value=[_PAD_VALUE] * 3
    )
    if image.ndim == 2:
        image = cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)
    return cv2.dnn.blobFromImage(image, 1 / 255, swapRB=True)


def quantize_model(model_file: Path, images: list[np.ndarray], input_size: Size) -> Path:
    """Write an INT8 copy of `model_file`, calibrated on `images`, and return its path."""
    inputs = (
        {"images": _preprocess_image(image, input_size)}
        for image in images[:_CALIBRATION_IMAGE_COUNT]
    )

    class CalibrationReader(quantization.CalibrationDataReader):
        def get_next(self) -> dict[str, np.ndarray] | None:
            return next(inputs, None)

    output_file = model_file.with_stem(f"{model_file.stem}-int8")
    quantization.quantize_static(
        model_file,
        output_file,
        CalibrationReader(),
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
    )
    return output_file


def create_detector(
    model_file: Path, input_size: Size, thread_count: int
) -> Callable[[np.ndarray], object]:
    """Return a function that runs preprocessing, the model and NMS on one image."""
    session = open_session(model_file, thread_count)

    def detect_objects(image: np.ndarray) -> object:
        ((output,),) = session.run(None, {"images": _preprocess_image(image, input_size)})
        scores = output[4:].max(axis=0)
        mask = scores > _MIN_SCORE
        return cv2.dnn.NMSBoxes(output[:4, mask].T, scores[mask], _MIN_SCORE, _NMS_IOU)

    return detect_objects
