import pytest
import torch
from support.models import make_noise_batch, make_tiny_detector

from flawline.compression.channel_pruning import count_flops, prune_channels, recalibrate_batch_norm
from flawline.compression.export import export_onnx
from flawline.compression.quantization import quantize_model
from flawline.config.train import TrainParams
from flawline.inference.session import open_session


@pytest.mark.parametrize(
    ("backbone", "channels", "strides"),
    [
        (TrainParams().backbone, 1, (4, 16)),
        ("resnet18", 3, (32,)),
        ("mobilenetv3_small_100", 3, (8, 16, 32)),
    ],
)
def test_a_pruned_model_has_fewer_flops_and_runs_in_int8(tmp_path, backbone, channels, strides):
    model = make_tiny_detector(channels, strides=strides, backbone=backbone).eval()
    images = make_noise_batch(channels=channels)
    pruned = prune_channels(model, images, 0.5)
    assert count_flops(pruned, images) < 0.8 * count_flops(model, images)
    export_onnx(pruned, [images[:1], images[1:, :32, :64]], tmp_path / "fp32")
    quantize_model(pruned, tmp_path / "fp32", images.numpy(), tmp_path / "int8")
    (scores,) = open_session(tmp_path / "int8").run(["scores"], {"image": images[:1].numpy()})
    assert scores.shape == model(images[:1]).logits.shape


def test_pruning_removes_the_channels_with_the_smallest_scales():
    model = make_tiny_detector(backbone="resnet18").eval()
    model.backbone.layer3[0].bn1.weight.data[::2] = 0.001
    pruned_block = prune_channels(model, make_noise_batch(), 0.5).backbone.layer3[0]
    assert pruned_block.bn1.weight.tolist() == [1] * 128
    assert pruned_block.conv2.weight.shape[1] == 128


def test_layers_up_to_max_unpruned_channels_are_not_pruned():
    model = make_tiny_detector(backbone="resnet18").eval()
    pruned = prune_channels(model, make_noise_batch(), 0.5, max_unpruned_channels=128)
    convs = [pruned.backbone.get_submodule(f"layer{stage}.0.conv1") for stage in (1, 2, 3, 4)]
    assert [conv.out_channels for conv in convs] == [64, 128, 128, 256]


def test_recalibration_updates_the_statistics_of_a_copy():
    model = make_tiny_detector(backbone="resnet18").eval()
    images = make_noise_batch(4)
    recalibrated = recalibrate_batch_norm(model, images)
    stem_output = model.backbone.conv1((images.permute(0, 3, 1, 2) - 114.0) / 58)
    expected_mean = stem_output.mean((0, 2, 3))
    assert torch.allclose(recalibrated.backbone.bn1.running_mean, expected_mean, atol=1e-5)
    assert not recalibrated.training
    assert not model.backbone.bn1.running_mean.any()
