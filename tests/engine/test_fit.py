"""Whole trainings of a tiny detector."""

import copy
import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from support.models import make_tiny_detector
from support.splits import make_split, make_squares_split
from support.structures import make_target
from support.training import have_equal_weights, train_tiny_detector

from flawline import FlawlineError
from flawline.engine.validation import validate_model


def interrupt_after(epoch):
    def on_epoch(history):
        if len(history) == epoch:
            raise KeyboardInterrupt

    return on_epoch


def make_split_with_unlabelled_square():
    """Return a split whose last image, at index 15, is a good part that shows a square."""
    split = make_squares_split()
    return replace(split, targets=[*split.targets[:15], make_target()])


@pytest.mark.parametrize(
    "device",
    ["cpu", pytest.param("cuda", marks=pytest.mark.skipif("not torch.cuda.is_available()"))],
)
def test_model_learns_and_ends_with_best_epoch_weights(tmp_path, device):
    split = make_squares_split()
    model, state = train_tiny_detector(tmp_path, split, epochs=30, device=device)
    validated_epochs = [metrics for metrics in state.history if "val_map50" in metrics]
    best_metrics = max(
        reversed(validated_epochs),
        key=lambda metrics: metrics["val_map50"] + metrics["val_map50_95"],
    )
    assert state.best_metrics["epoch"] == best_metrics["epoch"]
    final_metrics = validate_model(model, split, "plain")
    assert final_metrics.map50 > 0.9
    assert final_metrics.map50_95 == pytest.approx(best_metrics["val_map50_95"], abs=0.01)


@pytest.mark.parametrize("last_epoch", [1, 3, 8])
def test_resumed_training_ends_with_same_weights(tmp_path, last_epoch):
    squares = make_squares_split()
    images = squares.images["plain"]
    targets = [*squares.targets[:12], *[make_target()] * 4]
    split = make_split(images, targets, enhanced=images + 20)
    expected_model, _ = train_tiny_detector(tmp_path / "uninterrupted", split, epochs=8)
    with pytest.raises(KeyboardInterrupt):
        train_tiny_detector(tmp_path, split, on_epoch=interrupt_after(last_epoch), epochs=8)
    trained_epochs = []
    resumed_model, _ = train_tiny_detector(
        tmp_path, split, on_epoch=lambda history: trained_epochs.append(len(history)), epochs=8
    )
    assert trained_epochs == list(range(last_epoch + 1, 9))
    assert have_equal_weights(resumed_model, expected_model)


@pytest.mark.parametrize(
    ("visible_variant", "blank_variant"), [("plain", "enhanced"), ("enhanced", "plain")]
)
def test_variant_with_visible_defects_is_selected(tmp_path, visible_variant, blank_variant):
    split = make_squares_split()
    images = split.images["plain"]
    blank_images = np.full_like(images, 110)
    train_split = replace(split, images={visible_variant: images, blank_variant: images})
    val_split = replace(split, images={visible_variant: images, blank_variant: blank_images})
    _, state = train_tiny_detector(tmp_path, train_split, val_split=val_split, epochs=40)
    assert state.variant_map50[visible_variant] > state.variant_map50[blank_variant]
    assert state.variants == [visible_variant]


def test_split_with_only_good_parts_trains(tmp_path):
    split = make_squares_split()
    good_split = replace(split, targets=[make_target()] * 16)
    _, state = train_tiny_detector(tmp_path, good_split, val_split=split)
    assert state.history[-1]["class_loss"] < state.history[0]["class_loss"]
    assert state.history[-1]["box_loss"] == 0


def test_hard_negatives_are_mined_only_from_good_parts_and_survive_resuming(tmp_path):
    split = make_split_with_unlabelled_square()
    with pytest.raises(KeyboardInterrupt):  # after the last round of mining
        train_tiny_detector(tmp_path, split, on_epoch=interrupt_after(18), epochs=20)
    _, state = train_tiny_detector(tmp_path, split, epochs=20)
    assert {request.image_index for request in state.hard_negatives} == {15}
    square_center = np.argwhere(split.images["plain"][15] == 220).mean(axis=0)[::-1]
    boxes = np.array([request.roi for request in state.hard_negatives])
    box_centers = (boxes[:, :2] + boxes[:, 2:]) / 2
    assert np.abs(box_centers - square_center).max(axis=1).min() < 4


def test_non_finite_loss_raises_and_names_learning_rate(tmp_path):
    model = make_tiny_detector()
    model.neck.context_conv.bias.data.fill_(math.nan)
    with pytest.raises(FlawlineError, match=r"loss is nan at step 1.*train\.learning_rate"):
        train_tiny_detector(tmp_path, make_squares_split(), model=model)


def test_sparsity_shrinks_batch_norm_scales(tmp_path):
    def compute_mean_scale(sparsity):
        model, _ = train_tiny_detector(
            tmp_path, make_squares_split(), fingerprint=str(sparsity), sparsity=sparsity
        )
        return model.neck.output_convs["8"][1].weight.abs().mean()

    assert compute_mean_scale(1.0) < compute_mean_scale(0.0) - 0.005


def test_student_learns_from_teacher_and_teacher_is_unchanged(tmp_path):
    split = make_squares_split()
    teacher = make_tiny_detector()
    teacher.head.cls_pred["8"].bias.data[:] = 3  # it predicts a defect at every location
    initial_teacher = copy.deepcopy(teacher)
    student, _ = train_tiny_detector(tmp_path, split, fingerprint="student", teacher=teacher)
    baseline, _ = train_tiny_detector(tmp_path, split, fingerprint="baseline")
    images = torch.tensor(split.images["plain"])[..., None]
    assert student(images).scores.mean() > 1.05 * baseline(images).scores.mean()
    assert have_equal_weights(teacher, initial_teacher)


@pytest.mark.parametrize(("weights", "is_frozen"), [("pretrained", True), ("random", False)])
def test_stem_is_frozen_unless_randomly_initialized(tmp_path, weights, is_frozen):
    model, _ = train_tiny_detector(
        tmp_path, make_squares_split(), epochs=1, backbone_weights=weights
    )
    initial_stem = next(make_tiny_detector().backbone.parameters())
    assert torch.equal(next(model.backbone.parameters()), initial_stem) == is_frozen


@pytest.mark.parametrize("optimizer", ["muon", "sgd", "adam"])
def test_frozen_layers_are_unchanged_and_max_steps_limits_epochs(tmp_path, optimizer):
    model, state = train_tiny_detector(
        tmp_path, make_squares_split(), optimizer=optimizer, frozen_layers=1, max_steps=5, pieces=2
    )
    assert len(state.history) == 2
    initial_parameters = make_tiny_detector().backbone.parameters()
    is_unchanged = list(map(torch.allclose, initial_parameters, model.backbone.parameters()))
    assert is_unchanged[:3] == [True] * 3  # a convolution and its batch norm
    assert not all(is_unchanged)


def test_loader_workers_do_not_change_weights(tmp_path, monkeypatch):
    expected_model, _ = train_tiny_detector(tmp_path, make_squares_split())
    monkeypatch.setattr("flawline.engine.loader.count_loader_workers", lambda device: 2)
    model, _ = train_tiny_detector(tmp_path, make_squares_split(), fingerprint="workers")
    assert have_equal_weights(model, expected_model)
