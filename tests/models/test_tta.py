import numpy as np
import pytest
import torch
from pydantic import ValidationError
from support.models import make_tiny_detector

from flawline.compression.channel_pruning import recalibrate_batch_norm
from flawline.compression.export import export_onnx
from flawline.compression.quantization import quantize_model
from flawline.config.params import AugmentParams, Params
from flawline.config.train import TrainParams
from flawline.inference.session import open_session
from flawline.models.tta import list_tta_flips, predict_with_flip_tta

ALL_FLIPS = list_tta_flips(AugmentParams())


def make_random_detector(**options):
    """Return a detector whose outputs differ from cell to cell, and images for it."""
    torch.manual_seed(0)
    images = torch.randint(255, (4, 64, 96, 1), dtype=torch.uint8)
    model = recalibrate_batch_norm(make_tiny_detector(1, **options), images)
    model.eval().requires_grad_(False)
    for parameter in model.head.parameters():
        parameter.normal_(std=0.1)
    return model, images


def test_tta_uses_only_the_flips_of_the_augmentation_policy():
    assert sorted(ALL_FLIPS) == [(), (1,), (1, 2), (2,)]
    assert list_tta_flips(AugmentParams(flip_vertical=0)) == [(), (2,)]
    assert list_tta_flips(AugmentParams(flip_vertical=0, flip_horizontal=0)) == [()]


@pytest.mark.parametrize("axes", ALL_FLIPS)
def test_each_cell_gets_the_output_of_its_reflected_cell(axes):
    model, images = make_random_detector()
    actual = predict_with_flip_tta(model, images, [axes])
    flipped_output = model(images.flip(axes))

    def reflect_points(points):
        is_flipped = torch.tensor([2 in axes, 1 in axes])
        return torch.where(is_flipped, torch.tensor([96, 64]) - points, points)

    # No two cells have the same centre, whatever their strides.
    centers = flipped_output.priors.centers
    reflected_indices = torch.cdist(reflect_points(centers), centers).argmin(1)
    corners = reflect_points(flipped_output.boxes[:, reflected_indices].unflatten(2, (2, 2)))
    torch.testing.assert_close(actual.scores, flipped_output.scores[:, reflected_indices])
    torch.testing.assert_close(actual.boxes, torch.cat([corners.amin(2), corners.amax(2)], 2))


def test_the_export_averages_the_flips_at_any_size_and_in_int8(tmp_path):
    model, images = make_random_detector(backbone=TrainParams().backbone)
    export_onnx(model, [images[:1], images[:1, :32, :32]], tmp_path / "fp32", ALL_FLIPS)
    quantize_model(model, tmp_path / "fp32", images.numpy(), tmp_path / "int8")
    image = images[1:2, :, :64].contiguous()
    scores_by_flip = [
        predict_with_flip_tta(model, image, [axes]).scores.numpy() for axes in ALL_FLIPS
    ]
    fp32_scores, int8_scores = (
        open_session(tmp_path / name).run(["scores"], {"image": image.numpy()})[0]
        for name in ("fp32", "int8")
    )
    np.testing.assert_allclose(fp32_scores, np.mean(scores_by_flip, axis=0), atol=1e-3)
    int8_error = np.abs(int8_scores - fp32_scores).mean()
    assert int8_error < np.abs(scores_by_flip[0] - fp32_scores).mean()


def test_tta_is_rejected_for_a_head_that_does_not_support_it():
    with pytest.raises(ValidationError, match="needs the distance head"):
        Params.model_validate({"prune": {"mirrors": True}, "train": {"network": {"head": "ssd"}}})
