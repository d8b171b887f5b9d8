"""Every registered head implements what its capabilities promise."""

import pytest
from support.models import (
    TINY_BACKBONE,
    load_recipe_params,
    make_noise_batch,
    make_recipe_detector,
    make_small_detector,
)

from flawline import FlawlineError
from flawline.config.heads import HEADS
from flawline.models.heads.base import Head


def test_the_anomaly_head_leaves_only_the_anomaly_map():
    model = make_small_detector("default", {"train": {"network": {"head": "anomaly"}}})
    model.add_anomaly_model("test_resnet", "random")
    outputs = model.eval().forward_export(make_noise_batch())
    assert {key: output.shape for key, output in outputs.items()} == {"anomaly_map": (2, 4, 6)}


@pytest.mark.parametrize(
    "name", [name for name in HEADS if HEADS[name].capabilities.predicts_boxes]
)
def test_a_registered_head_implements_its_capabilities(name):
    overlay = {"train": {"network": {"head": name}, "loss": {"box": "kl"}}}
    params = load_recipe_params("small", TINY_BACKBONE, overlay)
    model = make_recipe_detector(params, [(16, 16)]).eval()
    head, capabilities = model.head, HEADS[name].capabilities
    assert type(head).__name__ == HEADS[name].class_name
    assert head.capabilities == capabilities
    assert (type(head).fit is not Head.fit) == capabilities.fits_in_one_step
    assert (type(head).create_loss is Head.create_loss) == capabilities.fits_in_one_step

    outputs = model.forward_export(make_noise_batch())
    candidate_count = outputs["boxes"].shape[1]
    assert candidate_count > 0
    expected_shapes = {"boxes": (2, candidate_count, 4), "scores": (2, candidate_count, 2)}
    if capabilities.supports_variances:
        expected_shapes["variances"] = (2, candidate_count, 4)
    assert {key: output.shape for key, output in outputs.items()} == expected_shapes

    quantized_convs = [layer.conv for layer in head.get_quantized_layers()]
    declared_layers = {*head.get_hidden_layers(), *head.get_class_layers(), *quantized_convs}
    assert declared_layers <= set(head.modules())


def test_an_unregistered_head_is_rejected_with_the_registered_names():
    with pytest.raises(FlawlineError, match=r"train\.network\.head.*distance.*contours"):
        load_recipe_params("default", {"train": {"network": {"head": "detr"}}})


def test_hidden_layers_exclude_the_output_layers_of_the_head():
    model = make_small_detector("guided-rcnn")
    hidden_layers = set(model.get_hidden_layers())
    assert hidden_layers >= {*model.backbone.modules(), *model.neck.modules()}
    expected = {*model.head.box_head.modules(), *model.head.rpn.conv.modules()}
    assert hidden_layers.intersection(model.head.modules()) == expected
