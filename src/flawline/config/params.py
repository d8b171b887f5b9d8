"""The schema of `params.yaml`: each key's type, range, default and comment."""

import re
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from flawline.config.base import Address, Fraction, Section, Seed
from flawline.config.enhance import EnhanceParams
from flawline.config.heads import HEADS
from flawline.config.train import TrainParams

PARAMS_FILE = "params.yaml"
SAMPLE_FILE = "sample.yaml"
SIZE_RULE_KEYS = ("min_length_mm", "min_width_mm", "min_area_mm2")  # of the section `evaluate`


def _check_group_pattern(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(
            f"is {pattern!r}, which is neither `folder` nor a valid regular expression ({error})"
        ) from None
    return pattern


def _check_region(box: list[float]) -> list[float]:
    if len(box) != 4 or box[0] >= box[2] or box[1] >= box[3]:
        raise ValueError(
            f"is {box}, which is not a region. "
            "Write it as [x0, y0, x1, y1], with x0 < x1 and y0 < y1"
        )
    return box


def _convert_int_to_str(value: object) -> object:
    """Accept a numeric class name, such as 3, which YAML parses as an integer."""
    return str(value) if type(value) is int else value


ClassName = Annotated[str, Field(min_length=1), BeforeValidator(_convert_int_to_str)]
GroupPattern = Annotated[str, Field(min_length=1), AfterValidator(_check_group_pattern)]
Region = Annotated[list[float], AfterValidator(_check_region)]
PositiveFloat = Annotated[float, Field(gt=0)]
TargetRate = Annotated[float, Field(ge=0, lt=1)]
BoxSize = Annotated[list[PositiveFloat], Field(min_length=2, max_length=2)]  # width, height
Stride = Literal[4, 8, 16, 32, 64, 128, 256]


class IngestParams(Section):
    """The data source, the handling of its labels, the splits and the input size."""

    data: Address = SAMPLE_FILE
    """a directory, a zip archive or an s3:// prefix, or sample.yaml for synthetic images"""
    unlabelled: Literal["stop", "good", "skip"] = "stop"
    """handling of images that have no annotation and are not marked as good: stop, good or skip"""
    classes: dict[ClassName, ClassName | None] = {}
    """rename, merge or drop classes, such as {Scratch: scratch, dust: null}"""
    group_by: GroupPattern | None = None
    """what identifies an image's part: folder, or a regular expression on the image's path"""
    given_splits: bool = True
    """use the data set's split lists or split directories, if it has any"""
    val_share: Annotated[float, Field(gt=0, lt=0.5)] = 0.2
    """fraction of the parts in the validation split, unless the data set defines that split"""
    test_share: Annotated[float, Field(gt=0, lt=0.5)] = 0.2
    """fraction of the parts in the test split, unless the data set defines that split"""
    image_size: Annotated[int, Field(ge=64, le=2048, multiple_of=32)] | None = None
    """longer side of the model's input, a multiple of 32; null selects a size or tiling"""
    seed: Seed = 0


class AugmentParams(Section):
    """The augmentation policy of training."""

    flip_horizontal: Fraction = 0.5
    """probability of a horizontal flip"""
    flip_vertical: Fraction = 0.5
    """probability of a vertical flip"""
    quarter_turn: Fraction = 0.0
    """probability of a 90-degree rotation"""
    rotation: Annotated[float, Field(ge=0, le=180)] = 0.0
    """maximum random rotation in degrees; it enlarges the boxes of elongated defects"""
    scale: Annotated[float, Field(ge=0, le=0.5)] = 0.1
    """maximum change of scale, as a fraction"""
    multi_scale: Annotated[float, Field(ge=0, le=0.5)] = 0.0
    """maximum change of a batch's input size, as a fraction"""
    stretch: Fraction = 0.75
    """maximum further change of width and of height, as a fraction, when training on crops"""
    crop: Annotated[float, Field(ge=0, le=0.5)] = 0.02
    """maximum translation, as a fraction of the image's side"""
    exposure: Annotated[float, Field(ge=0, le=0.9)] = 0.15
    """maximum change of brightness and of contrast, as a fraction"""
    saturation: Fraction = 0.3
    """maximum change of saturation, as a fraction; for colour images"""
    hue: Annotated[float, Field(ge=0, le=180)] = 5.0
    """maximum hue shift in degrees; for colour images"""
    lighting: Fraction = 0.2
    """probability of a larger change of brightness and contrast, after Mosaic and CutMix"""
    lighting_factor: Annotated[float, Field(ge=1, le=8)] = 1.6
    """maximum factor of the lighting change"""
    blur: Fraction = 0.1
    """probability of a Gaussian blur"""
    blur_sigma: Annotated[float, Field(ge=0, le=8)] = 1.0
    """maximum standard deviation of the blur, in pixels of the resized image"""
    gaussian_noise: Fraction = 0.15
    """probability of Gaussian noise"""
    noise_sigma: Annotated[float, Field(ge=0, le=64)] = 4.0
    """maximum standard deviation of the noise, in grey levels"""
    salt_and_pepper: Fraction = 0.0
    """probability of salt-and-pepper noise"""
    salt_and_pepper_share: Annotated[float, Field(ge=0, le=0.5)] = 0.002
    """fraction of the pixels that salt-and-pepper noise replaces"""
    mosaic: Fraction = 0.5
    """probability of Mosaic, which combines four images"""
    cutmix: Fraction = 0.0
    """probability of CutMix, which pastes a rectangle from another image"""
    paste: Fraction = 0.5
    """probability of pasting a defect onto a good part, when training on crops"""
    unmixed_finish: Fraction = 0.2
    """final fraction of the epochs that runs without Mosaic and CutMix"""


# Only the default flips: every other augmentation is disabled.
FLIPS_ONLY = AugmentParams(
    scale=0,
    stretch=0,
    crop=0,
    exposure=0,
    saturation=0,
    hue=0,
    lighting=0,
    blur=0,
    gaussian_noise=0,
    mosaic=0,
    paste=0,
)


class AnchorsParams(Section):
    """The clustering of box sizes into anchors and pyramid levels."""

    k: Annotated[int, Field(ge=1, le=32)] = 9
    """number of k-means clusters of box sizes; they determine the pyramid levels and priors"""
    start: Literal["kmeans++", "farthest", "random"] = "kmeans++"
    """k-means initialization: kmeans++, farthest or random"""
    shapes: Annotated[list[BoxSize], Field(max_length=32)] = []
    """anchor sizes in pixels of the resized image, such as [[12, 16]]; [] uses the clusters"""
    strides: list[Stride] = []
    """pyramid level strides, which get equally many clusters; [] derives them from the clusters"""
    seed: Seed = 0


class PruneParams(Section):
    """Pruning, quantization and the export's test-time augmentation."""

    ratio: Annotated[float, Field(ge=0, le=0.9)] = 0.4
    """fraction of the channels to prune; 0 disables channel pruning"""
    spared_width: Annotated[int, Field(ge=0)] = 128
    """layers with at most this many channels are not pruned: they are cheap and sensitive"""
    layer_ratio: Annotated[float, Field(ge=0, le=0.9)] = 0.0
    """fraction of the backbone's residual blocks to prune"""
    finetune_share: Annotated[float, Field(gt=0, le=2)] = 0.25
    """length of the fine-tuning after pruning, as a fraction of train.epochs"""
    int8: bool = True
    """try INT8 quantization of weights and activations"""
    mirrors: bool = False
    """test-time augmentation with the flips of augment: more accurate, up to 4 times slower"""
    tolerance: Fraction = 0.01
    """maximum total drop in validation mAP50, and maximum rise in the false-reject rate"""


class EvaluateParams(Section):
    """The selection of thresholds, and the rules that turn detections into a verdict."""

    threshold: Annotated[float, Field(ge=0.01, le=1)] | None = None
    """minimum score at which a defect fails a part; null selects it on validation"""
    target_escape_rate: TargetRate = 0.05
    """fraction of the defective parts that may pass"""
    target_false_reject_rate: TargetRate = 0.05
    """fraction of the good parts that may fail; escapes of separable defects take priority"""
    escape_cost: PositiveFloat | None = None
    """cost of an escape relative to a false reject; if set, the threshold minimizes the cost"""
    defective_share: Annotated[float, Field(gt=0, lt=1)] | None = None
    """fraction of defective parts in production, for escape_cost; null uses validation's"""
    by_class: bool = False
    """select a separate threshold for each class"""
    class_escape_rates: dict[ClassName, TargetRate] = {}
    """per-class target escape rates, such as {crack: 0.0}"""
    nms_iou: Annotated[float, Field(gt=0, lt=1)] | None = None
    """IoU threshold of non-maximum suppression; null selects it on validation"""
    ignore: list[Region] = []
    """regions in which defects are ignored, such as [[0, 0, 40, 1080]], in image pixels"""
    min_size: dict[ClassName, PositiveFloat] = {}
    """per class, the minimum longer side in pixels of a defect that fails a part"""
    min_count: dict[ClassName, Annotated[int, Field(ge=1, le=100)]] = {}
    """per class, the minimum number of defects that fails a part"""
    mm_per_pixel: PositiveFloat | None = None
    """size of an image pixel on the part; if set, defects get a length, a width and an area"""
    min_length_mm: dict[ClassName, PositiveFloat] = {}
    """per class, the minimum length of a defect that fails a part; needs mm_per_pixel"""
    min_width_mm: dict[ClassName, PositiveFloat] = {}
    """per class, the minimum width of a defect that fails a part; needs mm_per_pixel"""
    min_area_mm2: dict[ClassName, PositiveFloat] = {}
    """per class, the minimum area of a defect that fails a part; needs mm_per_pixel"""
    verdict_unit: Literal["image", "part"] = "image"
    """what thresholds and error rates count: image, or part, as ingest.group_by identifies it"""
    images_per_part: Annotated[int, Field(ge=1)] | None = None
    """a part with fewer images never passes; null uses the most common count in the data"""
    frame_check: bool = True
    """image quality check: an occluded image, or untested conditions, give the verdict error"""


class RegisterParams(Section):
    """The model's registered name, and the gate's limits on its test metrics."""

    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9][\w.-]{0,99}$")] = "flawline"
    """name of the model in the MLflow registry"""
    min_map50: Fraction | None = 0.05
    """minimum test mAP50, if defined; a version must meet every limit here to become challenger"""
    max_escape_rate: Fraction | None = None
    """null uses evaluate.target_escape_rate; 1.0 disables the limit"""
    max_false_reject_rate: Fraction | None = None
    """null uses evaluate.target_false_reject_rate; 1.0 disables the limit"""
    max_latency_ms: PositiveFloat | None = None
    use_bounds: bool = False
    """apply the limits to the 95% confidence bounds instead of the point estimates"""


class Params(Section):
    """The content of `params.yaml`, with one section for each stage."""

    format: Literal[1] = 1
    """format version of this file"""
    ingest: IngestParams = IngestParams()
    enhance: EnhanceParams = EnhanceParams()
    augment: AugmentParams = AugmentParams()
    anchors: AnchorsParams = AnchorsParams()
    train: TrainParams = TrainParams()
    prune: PruneParams = PruneParams()
    evaluate: EvaluateParams = EvaluateParams()
    # Pydantic's base class already has an attribute named `register`.
    register_: RegisterParams = Field(RegisterParams(), alias="register")

    @model_validator(mode="after")
    def _check_pyramid_levels(self) -> Self:
        network = self.train.network
        if not network.capabilities.has_network:
            return self
        strides = self.anchors.strides
        if network.neck == "fusion" and set(strides) != {16}:
            raise ValueError(
                f"anchors.strides is {strides}, but the fusion neck has one level, at stride 16. "
                "Set anchors.strides to [16]"
            )
        has_uniform_channels = network.neck in ("narrow", "fpn") or len(set(strides)) == 1
        if network.capabilities.requires_uniform_channels and not has_uniform_channels:
            raise ValueError(
                f"train.network.neck is {network.neck} and anchors.strides is {strides}, but the "
                f"{network.head} head needs the same channel count at every level. "
                "Set train.network.neck to fpn or narrow, or anchors.strides to a single stride"
            )
        return self

    @model_validator(mode="after")
    def _check_test_time_augmentation(self) -> Self:
        network = self.train.network
        is_supported = network.capabilities.supports_flip_tta and not self.train.learns_variances
        if self.prune.mirrors and not is_supported:
            supported_heads = " or ".join(
                name for name, entry in HEADS.items() if entry.capabilities.supports_flip_tta
            )
            raise ValueError(
                f"prune.mirrors is true, but test-time augmentation needs the {supported_heads} "
                f"head without the kl loss, and train.network.head is {network.head} with "
                f"train.loss.box {self.train.loss.box}. Set prune.mirrors to false"
            )
        return self

    @model_validator(mode="after")
    def _check_verdict_unit(self) -> Self:
        if self.evaluate.verdict_unit == "part" and self.ingest.group_by is None:
            raise ValueError(
                "evaluate.verdict_unit is part, but ingest.group_by is null, so no image has a "
                "part. Set ingest.group_by to folder or to a regular expression on the image's path"
            )
        return self

    @model_validator(mode="after")
    def _check_size_rules(self) -> Self:
        for key in SIZE_RULE_KEYS:
            if (limits := getattr(self.evaluate, key)) and self.evaluate.mm_per_pixel is None:
                raise ValueError(
                    f"evaluate.{key} is {limits}, but evaluate.mm_per_pixel is null. "
                    "Set evaluate.mm_per_pixel to the size of an image pixel on the part"
                )
        return self

    def get_section(self, stage: str) -> Section:
        """Return the section of the stage named `stage`."""
        section: Section = getattr(self, "register_" if stage == "register" else stage)
        return section
