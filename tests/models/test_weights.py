"""Saving and loading weights, and warm starts from them."""

import torch
from support.models import make_tiny_detector
from support.training import have_equal_weights

from flawline.models.detector import Detector
from flawline.models.weights import load_detector, save_detector, warm_start_model


def test_model_round_trips_through_weights_file(tmp_path):
    model = make_tiny_detector().to(memory_format=torch.channels_last)
    save_detector(model, tmp_path / "weights.safetensors")
    loaded_model = load_detector(tmp_path / "weights.safetensors")
    assert loaded_model.spec == model.spec
    assert have_equal_weights(loaded_model, model)


def test_warm_start_keeps_full_width_p2_level_of_source_model():
    source_model = make_tiny_detector(strides=(4, 8))  # as in files up to format 3
    assert not source_model.spec.lightweight_p2
    spec = source_model.spec.model_copy(update={"lightweight_p2": True})
    assert Detector(spec).head.box_pred["4"].weight.shape == (4, 16, 1, 1)
    assert have_equal_weights(warm_start_model(source_model, spec), source_model)


def test_warm_start_matches_classes_by_name_and_adapts_grey_to_color():
    source_model = make_tiny_detector(classes=["crack", "pit"]).eval()
    for parameter in source_model.parameters():
        parameter.data += 0.01
    spec = make_tiny_detector(channels=3, classes=["dent", "crack"], strides=(4, 8, 16)).spec
    grey_images = torch.randint(255, (1, 64, 64, 1), dtype=torch.uint8)
    output = warm_start_model(source_model, spec).eval()(grey_images.expand(-1, -1, -1, 3))
    crack_logits = output.logits[:, output.priors.strides > 4, 1]
    assert torch.allclose(crack_logits, source_model(grey_images).logits[..., 0], atol=1e-3)
