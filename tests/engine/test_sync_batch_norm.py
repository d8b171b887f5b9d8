"""The SyncBatchNorm replica. Without a process group, that layer also runs on a CPU."""

from contextlib import nullcontext

import pytest
from support.models import make_tiny_detector
from support.splits import make_squares_split
from support.training import have_equal_weights, train_tiny_detector
from torch import nn

from flawline.engine import trainer
from flawline.engine.sync_batch_norm import create_sync_batch_norm_replica

# The second has timm's BatchNormAct2d layers, which contain the activation.
BACKBONES = ["test_resnet", "test_efficientnet"]


def count_layers(model, layer_type):
    return sum(isinstance(layer, layer_type) for layer in model.modules())


@pytest.mark.parametrize("backbone", BACKBONES)
def test_replica_has_sync_batch_norm_and_model_keeps_batch_norm(backbone):
    model = make_tiny_detector(backbone=backbone)
    layer_count = count_layers(model, nn.BatchNorm2d)
    replica = create_sync_batch_norm_replica(model)
    assert count_layers(replica, nn.SyncBatchNorm) == layer_count > 0
    assert count_layers(replica, nn.BatchNorm2d) == 0
    assert count_layers(model, nn.BatchNorm2d) == layer_count
    assert count_layers(model, nn.SyncBatchNorm) == 0


@pytest.mark.parametrize("backbone", BACKBONES)
def test_training_through_replica_gives_same_model(tmp_path, monkeypatch, backbone):
    def train_model(fingerprint):
        model = make_tiny_detector(backbone=backbone)
        train_tiny_detector(
            tmp_path,
            make_squares_split(),
            model=model,
            fingerprint=fingerprint,
            epochs=2,
            sparsity=0.1,
        )
        return model

    expected_model = train_model("direct")
    replicas = []

    def create_replica(module, device):
        replicas.append(create_sync_batch_norm_replica(module))
        return replicas[-1], nullcontext

    monkeypatch.setattr(trainer, "synchronize_batch_norm", create_replica)
    model = train_model("replica")
    assert len(replicas) == 1
    assert count_layers(model, nn.SyncBatchNorm) == 0
    assert have_equal_weights(model, expected_model)
