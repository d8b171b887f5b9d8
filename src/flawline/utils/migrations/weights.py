"""The migration of `weights.safetensors`: its header, and the keys of its tensors."""

from typing import Any, TypeVar

from flawline.utils.migrations.anchors import fill_missing_anchors

WEIGHTS_VERSION = 5

TensorT = TypeVar("TensorT")

# The only architecture before version 3.
_VERSION_2_ARCHITECTURE = {
    "network": {
        "neck": "narrow",
        "head": "distance",
        "activation": None,
        "attention": False,
        "extra_convolution": False,
        "dropblock": 0.0,
    },
    "rcnn": {},  # that head does not read it
    "variances": False,
    "merging": {"kind": "vote", "min_location_confidence": 0.0},
    "whole_image": False,
}

_VERSION_5_HEADER_KEYS = {
    "context": "global_context",
    "light_finest": "lightweight_p2",
    "variances": "predicts_variances",
    "merging": "nms_config",
    "whole_image": "classification_only",
}

_VERSION_5_MODULE_PATHS = {
    "extra": "extra_conv",
    "coarser": "extra_levels",
    "neck.lateral": "neck.lateral_convs",
    "neck.blend": "neck.output_convs",
    "neck.context": "neck.context_conv",
    "neck.narrow": "neck.reduce_convs",
    "neck.reduce": "neck.reduce_convs",
    "neck.merge": "neck.top_down_blocks",
    "neck.finish": "neck.output_convs",
    "neck.halve": "neck.downsample_convs",
    "neck.remerge": "neck.bottom_up_blocks",
    "neck.fine": "neck.shallow_branch",
    "head.sense": "head.objectness_pred",
    "head.classify": "head.cls_pred",
    "head.locate": "head.box_pred",
    "head.doubt": "head.variance_pred",
    "head.guess": "head.class_prior",
    "head.hidden": "head.box_head",
    "head.anchoring.judge": "head.rpn.rpn_head",
    "head.anchoring.hidden": "head.rpn.conv",
    "head.anchoring.location": "head.rpn.location_pred",
    "head.anchoring.shape": "head.rpn.shape_pred",
    "head.anchoring.bend": "head.rpn.offset_conv",
    "head.anchoring.adapt.mix": "head.rpn.feature_adaptation.conv",
}


def migrate_weights(
    header: dict[str, Any], tensors: dict[str, TensorT]
) -> tuple[dict[str, Any], dict[str, TensorT]]:
    """Return the `header` and `tensors` of any version in the layout of WEIGHTS_VERSION."""
    version, header = header["format"], dict(header)
    if version < 2:
        header["context"] = True
    if version < 3:
        header |= _VERSION_2_ARCHITECTURE
    if version < 4:
        header["light_finest"] = False
    if version < 5:
        merging = dict(header["merging"])
        merging["merge_fragments"] = merging.pop("joins_pieces", False)
        header |= {"merging": merging, "levels": fill_missing_anchors(header["levels"])}
        header |= {"predicts_masks": False, "anomaly_backbone": None}
        header = {_VERSION_5_HEADER_KEYS.get(key, key): value for key, value in header.items()}
        tensors = {_rename_tensor_key(key): tensor for key, tensor in tensors.items()}
    return header, tensors


def _rename_tensor_key(key: str) -> str:
    for old_path, new_path in _VERSION_5_MODULE_PATHS.items():
        if key == old_path or key.startswith(f"{old_path}."):
            return new_path + key.removeprefix(old_path)
    return key
