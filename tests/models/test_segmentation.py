"""The segmentation branch, its fusion with the class scores, and its two losses."""

import math

import pytest
import torch
from support.models import make_noise_batch, make_priors, make_tiny_detector
from torch.nn.functional import softplus

from flawline.compression.channel_pruning import count_flops, prune_channels
from flawline.compression.export import export_onnx
from flawline.compression.quantization import quantize_model
from flawline.inference.session import open_session
from flawline.models.detector import Detector
from flawline.models.losses.segmentation import compute_image_loss, compute_mask_loss
from flawline.models.outputs import DenseHeadOutput
from flawline.models.priors import pool_onto_levels
from flawline.models.tta import predict_with_flip_tta
from flawline.structures.batch import TargetBatch

ALL_FLIPS = [(), (1,), (2,), (1, 2)]


def make_segmenting_detector(strides=(4, 8, 16)):
    spec = make_tiny_detector(strides=strides).spec
    return Detector(spec.model_copy(update={"predicts_masks": True})).eval()


def make_output(fused_logits, mask_logits=None):
    """Return an output for one 64x64 image and one level at stride 8, with these (8, 8) logits."""
    logits = fused_logits.reshape(1, 64, 1) / 2
    return DenseHeadOutput(
        logits,
        torch.zeros(1, 64, 4),
        make_priors({8: [(16, 16)]}, 64),
        mask_logits=mask_logits,
        defectness_logits=logits,
    )


def make_targets(box=None, masks=None):
    boxes = torch.tensor([[box or (0, 0, 0, 0)]], dtype=torch.float32)
    masks = torch.zeros(1, 32, 32) if masks is None else masks
    return TargetBatch(boxes, torch.tensor([[0 if box else -1]]), masks)


def test_a_map_is_pooled_onto_the_neighboring_cells_of_finer_and_coarser_levels():
    values = torch.zeros(1, 1, 4, 4)
    values[0, 0, 0, 3] = 1
    fine, same, coarse = pool_onto_levels(values, 16, [8, 16, 32])[0, :, 0].split([64, 16, 4])
    assert fine.view(8, 8).nonzero().tolist() == [[y, x] for y in (0, 1, 2) for x in (5, 6, 7)]
    assert same.view(4, 4).nonzero().tolist() == [[0, 2], [0, 3], [1, 2], [1, 3]]
    assert coarse.tolist() == [1, 1, 1, 1]


def test_the_image_loss_matches_a_hand_computed_value():
    logits = torch.full((8, 8), -10.0)
    logits[1, 1], logits[1, 2] = 2.0, 1.0  # inside the box, where only the highest counts
    logits[1, 4] = 9.0  # 12 pixels from the box, and ignored
    logits[7, 7] = 3.0  # background
    loss = compute_image_loss(make_output(logits), make_targets((8, 8, 24, 16)), [8])
    expected = softplus(torch.tensor([3.0, -10, -10, -10])).mean() + math.log1p(math.exp(-2))
    assert loss.item() == pytest.approx(expected.item())


def test_the_defectness_lowers_a_score_freely_and_raises_its_logit_by_at_most_one():
    logits = torch.zeros(8, 8)
    logits[0, :3] = torch.tensor([-8.0, 1.0, 8.0])  # half is the class logit, half the defectness
    scores = make_output(logits).scores[0, :3, 0]
    torch.testing.assert_close(scores, torch.tensor([-8.0, 1.0, 5.0]).sigmoid())


def test_a_good_image_has_only_negatives_and_an_image_level_label_only_a_positive():
    output = make_output(torch.full((8, 8), 1.0))
    good_loss = compute_image_loss(output, make_targets(), [8])
    labelled_loss = compute_image_loss(output, make_targets((0, 0, 64, 64)), [8])
    assert good_loss.item() == pytest.approx(math.log1p(math.e))
    assert labelled_loss.item() == pytest.approx(math.log1p(1 / math.e))


def test_the_mask_loss_ignores_a_box_without_an_outline():
    masks, mask_logits = torch.zeros(1, 32, 32), torch.full((1, 32, 32), -30.0)
    mask_logits[0, 4:8, 4:8] = 30
    output = make_output(torch.zeros(8, 8), mask_logits)
    # 16 of 1024 pixels are wrong by a logit of 30, at a weight of 5.
    assert compute_mask_loss(output, make_targets(masks=masks)).item() == pytest.approx(2.34375)
    masks[0, 4:8, 4:8] = -1
    assert compute_mask_loss(output, make_targets(masks=masks)).item() < 1e-6
    masks[0, 4:8, 4:8] = 1
    assert compute_mask_loss(output, make_targets(masks=masks)).item() < 1e-6


def test_the_image_loss_trains_the_mask_and_not_the_class_logits():
    model = make_segmenting_detector((8,)).train()
    output = model(make_noise_batch(1)[:, :, :64])
    compute_image_loss(output, make_targets((8, 8, 24, 16)), [8]).backward()
    assert model.head.segmentation.mask_pred.weight.grad.any()
    assert all(parameter.grad is None for parameter in model.head.cls_pred.parameters())


@pytest.mark.parametrize("strides", [(4, 8, 16), (16, 32, 64)])
def test_the_mask_has_half_the_resolution_whatever_the_finest_level(strides):
    outputs = make_segmenting_detector(strides).forward_export(make_noise_batch())
    assert outputs["mask"].shape == (2, 32, 48)
    assert outputs["scores"].shape[:2] == outputs["boxes"].shape[:2]


def test_the_flip_averaged_mask_follows_a_flip_of_the_image():
    model, images = make_segmenting_detector(), make_noise_batch()
    mask = predict_with_flip_tta(model, images, ALL_FLIPS).mask
    flipped_mask = predict_with_flip_tta(model, images.flip(2), ALL_FLIPS).mask
    assert not torch.allclose(mask, mask.flip(2), rtol=1e-4, atol=0)
    torch.testing.assert_close(flipped_mask, mask.flip(2), rtol=1e-4, atol=0)


def test_a_pruned_model_exports_and_quantizes_with_its_mask(tmp_path):
    model, images = make_segmenting_detector(), make_noise_batch()
    pruned = prune_channels(model, images[:1], 0.5)
    assert count_flops(pruned, images[:1]) < count_flops(model, images[:1])
    export_onnx(pruned, [images[:1], images[:1, :32, :32]], tmp_path / "fp32")
    quantize_model(pruned, tmp_path / "fp32", images.numpy(), tmp_path / "int8")
    (mask,) = open_session(tmp_path / "int8").run(["mask"], {"image": images[:1].numpy()})
    torch.testing.assert_close(torch.tensor(mask), pruned(images[:1]).mask, rtol=0.1, atol=0)
