"""The bundle: a directory with all that inspection needs, and no pickle."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from flawline.imaging.preprocess import Preprocessing
from flawline.inference.checksums import hash_files, hash_values, verify_checksum
from flawline.inference.frame_check import FrameLimits
from flawline.inference.quality import QualityLimits
from flawline.inference.rules import Rules
from flawline.postprocess.nms import MAX_DETECTIONS, NmsConfig
from flawline.structures.prediction import Prediction
from flawline.utils.errors import FlawlineError, check_format_version
from flawline.utils.migrations.bundle import (
    BUNDLE_VERSION,
    FIRST_VERSION_WITH_CHECKSUMS,
    migrate_bundle,
)

MANIFEST_FILE = "bundle.json"
MODEL_FILE = "model.onnx"
WEIGHTS_FILE = "weights.safetensors"  # from before pruning, for warm starts
TRAINING_HASHES_FILE = "seen.txt"  # the SHA-256 prefixes of the training and validation images

_NMS_CONFIG_KEY = "merging"  # the stored name of Manifest.nms_config


@dataclass(frozen=True)
class PartConfig:
    """How several images make one part.

    Attributes:
        group_by: The pattern that names an image's part, as `get_part_id` takes it.
        min_image_count: The number of distinct images below which a part never passes.
    """

    group_by: str
    min_image_count: int

    def __post_init__(self) -> None:
        if self.min_image_count < 1:
            raise ValueError(f"min_image_count is {self.min_image_count}, and must be at least 1")


@dataclass(frozen=True)
class Manifest:
    """The content of `bundle.json`: all that decides a result, apart from the network.

    Attributes:
        classes: The class names, in the order of the network's scores.
        preprocessing: How a camera image becomes the network's input.
        nms_iou: The IoU above which NMS suppresses a box.
        threshold: The score from which a defect fails a part. None until evaluate selects it.
        class_thresholds: Overrides of `threshold`, by class name.
        rules: The plant's exemptions from the thresholds.
        frame_limits: The image quality check that applies if there are no `quality_limits`.
        nms_config: The kind of NMS.
        quality_limits: The image quality check that evaluate fits.
        anomaly_label: The index in `classes` that the regions of the network's `anomaly_map` get,
            or None if it has no such output.
        parts: Set if the thresholds were selected for parts of several images.
    """

    classes: list[str]
    preprocessing: Preprocessing
    nms_iou: float
    threshold: float | None = None
    class_thresholds: dict[str, float] = field(default_factory=dict)
    rules: Rules = field(default_factory=Rules)
    frame_limits: FrameLimits | None = None
    nms_config: NmsConfig = field(default_factory=NmsConfig)
    quality_limits: QualityLimits | None = None
    anomaly_label: int | None = None
    parts: PartConfig | None = None

    @property
    def mm_per_pixel(self) -> float | None:
        """The side of a camera image's pixel in millimetres, or None if it is unknown."""
        return self.rules.mm_per_pixel

    @property
    def limits(self) -> QualityLimits | FrameLimits | None:
        """The image quality check that applies, or None if it is turned off."""
        return self.quality_limits or self.frame_limits

    @cached_property
    def thresholds(self) -> np.ndarray:
        """The threshold (C,) of each class. Raises FlawlineError unless all are in (0, 1]."""
        thresholds = [self.class_thresholds.get(name, self.threshold) for name in self.classes]
        for name, threshold in zip(self.classes, thresholds, strict=True):
            if not (isinstance(threshold, int | float) and 0 < threshold <= 1):
                raise FlawlineError(
                    f"The threshold of the class {name!r} is {threshold!r}, and must be between "
                    "0 and 1. Use the bundle that evaluate writes, artifacts/evaluate/model."
                )
        return np.array(thresholds, np.float64)

    def compute_class_scores(self, prediction: Prediction) -> np.ndarray:
        """Return a score (C,) for each class. The part fails if any reaches its threshold."""
        class_scores = self.rules.compute_class_scores(prediction, self.classes)
        # In a full list, exempt detections may have displaced one that counts. Its score is at
        # most that of the last detection.
        return np.maximum(class_scores, prediction.scores[MAX_DETECTIONS - 1 :].max(initial=0))

    def fails_part(self, prediction: Prediction) -> bool:
        """Return whether `prediction` fails the part under the thresholds and the rules."""
        if not len(prediction.scores):
            return False
        return bool((self.compute_class_scores(prediction) >= self.thresholds).any())

    def write(self, directory: Path) -> None:
        """Write `bundle.json` with the checksums of the other files, which must be complete."""
        values: dict[str, Any] = {"format": BUNDLE_VERSION}
        for name, value in asdict(self).items():
            values[_NMS_CONFIG_KEY if name == "nms_config" else name] = value
        values["preprocessing"] = self.preprocessing.to_dict()
        values["checksums"] = hash_files(
            directory, (MODEL_FILE, WEIGHTS_FILE, TRAINING_HASHES_FILE)
        )
        values["checksum"] = hash_values(values)
        text = json.dumps(values, indent=2, ensure_ascii=False)
        (directory / MANIFEST_FILE).write_text(text + "\n", encoding="utf-8")

    @classmethod
    def read(cls, directory: Path) -> Self:
        """Return the manifest of the bundle in `directory`, migrated to the current version.

        Raises:
            FlawlineError: The manifest is invalid, or it or the ONNX model fails its checksum.
        """
        verify_file(directory, MODEL_FILE)
        values = _read_values(directory)
        with _translate_manifest_errors(directory):
            frame_limits, quality_limits = values["frame_limits"], values["quality_limits"]
            return cls(
                classes=values["classes"],
                preprocessing=Preprocessing.from_dict(values["preprocessing"]),
                nms_iou=values["nms_iou"],
                threshold=values["threshold"],
                class_thresholds=values["class_thresholds"],
                rules=Rules(**values["rules"]),
                frame_limits=frame_limits and FrameLimits(**frame_limits),
                nms_config=NmsConfig(**values[_NMS_CONFIG_KEY]),
                quality_limits=quality_limits and QualityLimits.from_dict(quality_limits),
                anomaly_label=values["anomaly_label"],
                parts=values["parts"] and PartConfig(**values["parts"]),
            )


@contextmanager
def _translate_manifest_errors(directory: Path) -> Iterator[None]:
    """Turn any failure to read or to parse the manifest into a FlawlineError."""
    try:
        yield
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise FlawlineError(
            f"{directory / MANIFEST_FILE} is damaged ({error}). Copy the bundle again."
        ) from error


def _read_values(directory: Path) -> dict[str, Any]:
    """Return the manifest's verified and migrated values, without `format` and `checksum`."""
    path = directory / MANIFEST_FILE
    with _translate_manifest_errors(directory):
        values = json.loads(path.read_bytes())
        check_format_version(values["format"], BUNDLE_VERSION, path)
        expected = values.pop("checksum", None)
        if expected or values["format"] >= FIRST_VERSION_WITH_CHECKSUMS:
            verify_checksum(path, hash_values(values), expected)
        values = migrate_bundle(values)
        del values["format"]
    return values


def verify_file(directory: Path, name: str) -> Path:
    """Return the path of the bundle's file `name`. Raises if its recorded checksum differs."""
    if checksums := _read_values(directory)["checksums"]:
        actual = hash_files(directory, [name]).get(name)
        verify_checksum(directory / name, actual, checksums.get(name))
    return directory / name


def compute_model_id(directory: Path) -> str:
    """Return a 12-digit hash of the manifest and the ONNX model, which decide every result."""
    content = b"".join((directory / name).read_bytes() for name in (MANIFEST_FILE, MODEL_FILE))
    return hashlib.sha256(content).hexdigest()[:12]


def read_training_image_hashes(directory: Path) -> set[str]:
    """Return the hashes in TRAINING_HASHES_FILE, or an empty set if the bundle has no such file."""
    path = verify_file(directory, TRAINING_HASHES_FILE)
    return set(path.read_text().split()) if path.is_file() else set()
