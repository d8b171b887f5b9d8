"""A timm backbone of a few thousand weights, which keeps the archives of releases small."""

from timm.models import build_model_with_cfg, register_model
from timm.models.resnet import BasicBlock, ResNet


@register_model
def micro_resnet(pretrained=False, **options):
    """Return a ResNet with one block of 8 channels in each stage."""
    return build_model_with_cfg(
        ResNet,
        "micro_resnet",
        pretrained,
        block=BasicBlock,
        layers=(1, 1, 1, 1),
        channels=(8, 8, 8, 8),
        stem_type="deep",
        stem_width=4,
        **options,
    )
