"""A detector as one safetensors file, and warm starts from a trained detector."""

import json
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor

from flawline.models.detector import Detector
from flawline.models.spec import DetectorSpec
from flawline.utils.errors import FlawlineError, check_format_version
from flawline.utils.migrations.weights import WEIGHTS_VERSION, migrate_weights


def save_detector(model: Detector, path: Path) -> None:
    """Write the weights of `model` to `path`, with its spec as metadata."""
    tensors = {name: tensor.cpu().contiguous() for name, tensor in model.state_dict().items()}
    # One key, because safetensors writes several in an order that changes from run to run.
    header = json.dumps({"format": WEIGHTS_VERSION, **model.spec.model_dump()})
    save_file(tensors, path, {"flawline": header})


def load_detector(path: Path) -> Detector:
    """Return the detector that any release saved to `path`, on the CPU and in eval mode."""
    try:
        with safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})["flawline"])
    except (OSError, SafetensorError, KeyError) as error:
        raise FlawlineError(
            f"{path} is not a Flawline weights file. Copy the bundle again."
        ) from error
    check_format_version(header["format"], WEIGHTS_VERSION, path)
    header, tensors = migrate_weights(header, load_file(path))
    model = Detector(DetectorSpec.model_validate(header))
    model.load_state_dict(tensors)
    return model.eval()


def warm_start_model(source: Detector, spec: DetectorSpec) -> Detector:
    """Return a detector for `spec`, initialized with every compatible weight of `source`.

    The classes, the levels and the input channels may differ from those of `source`. The backbone,
    the width and `lightweight_p2` are those of `source`, whatever `spec` says.
    """
    source_spec = source.spec
    if source_spec.network.model_copy(update={"dropblock": spec.network.dropblock}) != spec.network:
        raise FlawlineError(
            f"train.start_from is a model with another train.network ({source_spec.network}). "
            "Apply the recipe that it was trained with, or set train.start_from to null."
        )
    inherited_fields = source_spec.model_dump(include={"backbone", "width", "lightweight_p2"})
    model = Detector(spec.model_copy(update=inherited_fields))
    backbone_parameters = set(model.backbone.parameters()) if spec.capabilities.has_network else ()
    class_parameters = {
        parameter for layer in model.head.get_class_layers() for parameter in layer.parameters()
    }

    source_state = source.state_dict()
    for name, tensor in model.state_dict(keep_vars=True).items():
        if (source_tensor := source_state.get(name)) is None:
            continue
        if tensor in class_parameters and source_spec.classes != spec.classes:
            if spec.capabilities.supports_class_transfer:
                _copy_class_rows(source_tensor, source_spec.classes, tensor.data, spec.classes)
        elif source_tensor.shape == tensor.shape:
            tensor.data.copy_(source_tensor)
        elif tensor in backbone_parameters:
            tensor.data.copy_(_adapt_input_channels(source_tensor, spec.channels))
    return model


def _copy_class_rows(
    source: Tensor, source_classes: list[str], target: Tensor, target_classes: list[str]
) -> None:
    """Copy the row of each class that is in both lists from `source` to `target`."""
    for row, class_name in enumerate(target_classes):
        if class_name in source_classes:
            target[row] = source[source_classes.index(class_name)]


def _adapt_input_channels(stem_weight: Tensor, channels: int) -> Tensor:
    """Return `stem_weight` for an input of `channels`, with the same response to a grey image."""
    return stem_weight.sum(1, keepdim=True).expand(-1, channels, -1, -1) / channels
