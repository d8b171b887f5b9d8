import math

import pytest
import torch
from support.models import make_priors, make_small_detector
from support.structures import make_target
from torchvision.models.detection.roi_heads import fastrcnn_loss
from torchvision.ops import deform_conv2d

from flawline.compression.export import export_onnx
from flawline.config.train import LossParams
from flawline.engine.batches import pad_targets
from flawline.inference.session import open_session
from flawline.models.heads.rcnn import loss as rcnn_loss
from flawline.models.heads.rcnn.deformable import DeformableConv
from flawline.models.heads.rcnn.guided_anchoring_loss import compute_guided_anchoring_losses
from flawline.models.heads.rcnn.rpn import RpnOutput, generate_proposals
from flawline.models.model_with_loss import ModelWithLoss
from flawline.models.priors import generate_priors
from flawline.models.weights import load_detector, save_detector
from flawline.structures.batch import Batch


def test_the_deformable_convolution_equals_torchvision():
    torch.manual_seed(0)
    layer = DeformableConv(3, 5)
    feature = torch.randn(2, 3, 6, 9)
    offsets = torch.randn(2, 18, 6, 9)
    yx_offsets = offsets.view(2, 9, 2, 6, 9).flip(2).flatten(1, 2)
    kernel = layer.conv.weight.view(5, 3, 3, 3)
    expected = deform_conv2d(feature, yx_offsets, kernel, layer.conv.bias, padding=1)
    torch.testing.assert_close(layer(feature, offsets), expected, atol=1e-4, rtol=0)


def test_guided_proposals_come_from_the_top_tenth_of_the_locations():
    priors = generate_priors({8: torch.zeros(1, 1, 5, 4)}, {8: [(8, 8)]})
    ascending = torch.arange(20.0)[None]
    output = RpnOutput(priors, priors.boxes[None], -ascending, torch.zeros(1, 20, 4), ascending)
    proposals = generate_proposals(output, torch.tensor([0.0, 0, 32, 40]), 3, 0.7)
    assert proposals.valid_mask.tolist() == [[True, True, False]]
    assert proposals.boxes[0, :2].tolist() == [[16, 32, 24, 40], [24, 32, 32, 40]]


@pytest.mark.parametrize("recipe", ["guided-rcnn", "faster-rcnn"])
def test_onnx_and_torch_give_the_same_proposals_when_all_anchors_tie(recipe, tmp_path):
    model = make_small_detector(recipe)
    image = torch.randint(255, (1, 64, 64, 1), dtype=torch.uint8)
    model.head.rpn.rpn_head.cls_logits.weight.data.zero_()
    export_onnx(model, [image], tmp_path / "model")
    (boxes,) = open_session(tmp_path / "model").run(["boxes"], {"image": image.numpy()})
    assert boxes == pytest.approx(model(image).boxes.detach().numpy(), abs=0.01)


def test_guided_anchoring_losses_match_hand_computed_values():
    priors = make_priors({4: [(32, 32)], 32: [(256, 256)]}, 64)
    location_logits = torch.zeros(1, len(priors.strides), requires_grad=True)
    output = RpnOutput(priors, priors.boxes[None], None, None, location_logits)
    targets = pad_targets([make_target((10, 12, 42, 40))])  # 32 x 28, centred on (26, 26)
    losses = compute_guided_anchoring_losses(output, [4, 32], targets)
    losses["location_loss"].backward()
    assert priors.centers[location_logits.grad[0] < 0].tolist() == [[26, 26]]
    assert (location_logits.grad == 0).sum() == 5 * 3 - 1  # the ignore region
    negative_count = 16 * 16 + 4 - 15
    expected_location_loss = (0.25 + 0.75 * negative_count) * math.log(2) / 4
    assert losses["location_loss"].item() == pytest.approx(expected_location_loss)
    assert losses["shape_loss"].item() == pytest.approx(0.125**2 / 0.4)


def test_the_second_stage_losses_equal_torchvision(monkeypatch):
    model = make_small_detector("faster-rcnn").train()
    sampled_targets, layer_outputs = [], {}
    sample_targets = rcnn_loss._sample_targets

    def record_targets(*arguments):
        sampled_targets.append(sample_targets(*arguments))
        return sampled_targets[-1]

    def record_output(layer, inputs, output):
        layer_outputs[layer] = output

    monkeypatch.setattr(rcnn_loss, "_sample_targets", record_targets)
    for layer in (model.head.cls_pred, model.head.box_pred):
        torch.nn.init.normal_(layer.weight, std=0.1)
        layer.register_forward_hook(record_output)
    images = torch.randint(255, (2, 64, 64, 1), dtype=torch.uint8)
    targets = [make_target((4, 4, 30, 30), (30, 20, 60, 50), labels=[0, 1]), make_target()]
    terms = ModelWithLoss(model, LossParams())(Batch(images, pad_targets(targets)))

    _, roi_targets = sampled_targets
    assert set(roi_targets.labels.tolist()) == {0, 1, 2}
    target_offsets = torch.zeros(len(roi_targets.labels), 4)
    target_offsets[roi_targets.labels > 0] = roi_targets.offsets
    logits = layer_outputs[model.head.cls_pred]
    offsets_per_class = layer_outputs[model.head.box_pred].repeat(1, 3)
    expected = fastrcnn_loss(logits, offsets_per_class, [roi_targets.labels], [target_offsets])
    torch.testing.assert_close((terms["class_loss"], terms["box_loss"]), expected)


def test_the_selected_proposal_nms_iou_is_saved_with_the_weights(tmp_path):
    model = make_small_detector("faster-rcnn", {"train": {"rcnn": {"proposal_nms": [0.7, 0.3]}}})
    assert model.head.get_tunable_settings() == {"proposal_nms": [0.7, 0.3]}
    model.set_tunable_setting("proposal_nms", 0.3)
    assert model.head.proposal_nms_iou == 0.3
    save_detector(model, tmp_path / "weights")
    loaded_head = load_detector(tmp_path / "weights").head
    assert loaded_head.proposal_nms_iou == 0.3
    assert loaded_head.get_tunable_settings() == {}
