"""The detector: a backbone, a neck and a head, and optionally an anomaly model."""

from timm.layers.drop import DropBlock2d
from torch import Tensor, nn

from flawline.config.heads import HEADS
from flawline.models import heads
from flawline.models.anomaly import AnomalyModel
from flawline.models.attention import add_attention
from flawline.models.backbone import BACKBONE_STRIDES, create_backbone, normalize_images
from flawline.models.heads.base import Head
from flawline.models.necks import create_neck
from flawline.models.necks.extra_levels import ExtraLevels
from flawline.models.necks.yolo import create_conv_bn_leaky
from flawline.models.outputs import HeadOutput
from flawline.models.priors import FeaturePyramid
from flawline.models.spec import DetectorSpec

_DROPBLOCK_SIZE = 3  # in cells


class Detector(nn.Module):
    """A detector of any recipe. Its input is uint8 (B, H, W, C) in grey or BGR.

    H and W must be multiples of 32.
    """

    def __init__(self, spec: DetectorSpec, backbone_weights: str = "random") -> None:
        """Construct `spec`. `backbone_weights` is "pretrained", "random" or a file's path."""
        super().__init__()
        self.spec = spec
        if spec.capabilities.has_network:
            level_channels = self._add_backbone_and_neck(backbone_weights)
        else:
            level_channels = {1: spec.channels}
        head_class = getattr(heads, HEADS[spec.network.head].class_name)
        self.head: Head = head_class(spec, level_channels)
        self.anomaly: AnomalyModel | None = None
        if spec.anomaly_backbone:
            self.add_anomaly_model(spec.anomaly_backbone, "random")

    def _add_backbone_and_neck(self, backbone_weights: str) -> dict[int, int]:
        """Create the modules before the head, and return each level's channel count by stride."""
        spec, network = self.spec, self.spec.network
        max_stride = BACKBONE_STRIDES[-1]
        if network.neck == "fusion":
            min_stride = BACKBONE_STRIDES[0]
        else:
            min_stride = min(*spec.strides, max_stride)
        self.backbone, backbone_channels = create_backbone(
            spec.backbone, spec.channels, min_stride, backbone_weights, network.activation
        )
        if network.attention:
            add_attention(self.backbone)
        self.extra_conv: nn.Module = nn.Identity()
        if network.extra_convolution:
            extra_channels = 8 * spec.width  # as at the top of a YOLO neck
            self.extra_conv = create_conv_bn_leaky(backbone_channels[max_stride], extra_channels, 3)
            backbone_channels[max_stride] = extra_channels
        self.dropblock = DropBlock2d(network.dropblock, _DROPBLOCK_SIZE)
        self.neck, neck_channels = create_neck(spec, backbone_channels)
        top_channels = neck_channels[max(neck_channels)]
        self.extra_levels = ExtraLevels(top_channels, spec.width, max(spec.strides))
        return {stride: neck_channels.get(stride, spec.width) for stride in spec.strides}

    def extract_features(self, images: Tensor) -> FeaturePyramid:
        """Return the head's input. Without a network, it is the grey image, 0 to 1, at stride 1."""
        if not self.head.capabilities.has_network:
            return {1: images.permute(0, 3, 1, 2).float().mean(1, keepdim=True) / 255}
        features = list(self.backbone(normalize_images(images)))
        features[-1] = self.extra_conv(features[-1])
        pyramid = self.extra_levels(self.neck([self.dropblock(feature) for feature in features]))
        return {stride: pyramid[stride] for stride in self.spec.strides}

    def add_anomaly_model(self, backbone: str, weights: str) -> AnomalyModel:
        """Add an unfitted anomaly model on the timm model `backbone` with `weights`; return it."""
        self.spec = self.spec.model_copy(update={"anomaly_backbone": backbone})
        self.anomaly = AnomalyModel(backbone, self.spec.channels, weights)
        return self.anomaly

    @property
    def output_names(self) -> list[str]:
        """The names of the ONNX graph's outputs."""
        return self.head.output_names + (["anomaly_map"] if self.anomaly else [])

    def forward(self, images: Tensor) -> HeadOutput:
        """Return the candidate boxes of `images` and their scores, before NMS."""
        return self.apply_anomaly_model(images, self.head(self.extract_features(images)))

    def apply_anomaly_model(self, images: Tensor, output: HeadOutput) -> HeadOutput:
        """Return the head's `output` for `images`, as the anomaly model changes it, if any."""
        if self.anomaly is None:
            return output
        strides = self.spec.strides if self.head.capabilities.predicts_boxes else []
        return self.anomaly(images, output, strides)

    def forward_export(self, images: Tensor) -> dict[str, Tensor]:
        """Return the outputs of the ONNX graph for `images`, by name."""
        output = self(images)
        return {name: getattr(output, name) for name in self.output_names}

    def get_hidden_layers(self) -> list[nn.Module]:
        """Return every module outside the head, and the head's hidden layers, for Muon."""
        excluded = set(self.head.modules())
        for layer in self.head.get_hidden_layers():
            excluded.difference_update(layer.modules())
        return [module for module in self.modules() if module not in excluded]

    def set_tunable_setting(self, name: str, value: float) -> None:
        """Set one of `head.get_tunable_settings()`, and record it in `spec` so that it is saved."""
        self.spec = self.head.set_tunable_setting(self.spec, name, value)
