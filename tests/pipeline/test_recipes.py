"""The contract that the model of every recipe meets, at a small scale."""

import numpy as np
import pytest
import torch
from support.models import load_recipe_params, make_recipe_detector
from support.splits import make_split, make_squares_split
from support.structures import make_target

from flawline import FlawlineError
from flawline.compression.block_pruning import prune_blocks
from flawline.compression.channel_pruning import count_flops, prune_channels
from flawline.compression.export import export_onnx
from flawline.compression.quantization import quantize_model
from flawline.config.files import apply_overrides, format_commented_yaml, load_params
from flawline.config.params import FLIPS_ONLY, Params
from flawline.config.recipes import ABLATIONS, BASELINES, METHODS, load_recipe, read_recipe_summary
from flawline.engine.batches import pad_targets
from flawline.engine.checkpoint import Checkpoint
from flawline.engine.fit import fit_model
from flawline.engine.validation import validate_model
from flawline.imaging.enhance import apply_chain
from flawline.imaging.preprocess import Preprocessing, convert_to_batch
from flawline.inference.bundle import Manifest
from flawline.inference.inspector import BundleInspector
from flawline.models.model_with_loss import ModelWithLoss
from flawline.models.weights import load_detector, save_detector, warm_start_model
from flawline.orchestration.variants import load_candidates
from flawline.structures.batch import Batch
from flawline.structures.geometry import InputGeometry

TINY = {"train": {"backbone": "test_resnet", "epochs": 30, "batch_size": 4, "device": "cpu"}}
# One recipe for each kind of model runs in `make test`.
FAST_RECIPES = ("guided-rcnn", "fabric-yolov3", "svm", "classical")


def train_recipe(name, split, directory, classification_only=False):
    """Return a small model of the recipe `name` that is trained on `split`, and its params."""
    params = load_recipe_params(f"{name}+small", TINY)
    clusters = [(16, 16), (20, 20), (24, 24)]
    model = make_recipe_detector(params, clusters, classification_only=classification_only)
    checkpoint = Checkpoint(directory / "checkpoint", name)
    fit_model(model, split, split, FLIPS_ONLY, params.train, checkpoint)
    return model, params


def mark_slow_recipes(*names):
    return [
        name if name in FAST_RECIPES else pytest.param(name, marks=pytest.mark.slow)
        for name in names
    ]


@pytest.mark.parametrize("name", mark_slow_recipes(*METHODS, *BASELINES))
def test_a_recipe_trains_exports_compresses_and_warm_starts(name, tmp_path):
    split = make_squares_split(side=20)
    images = split.images["plain"]
    chain = []
    if name == "classical":
        chain = load_recipe_params(name).enhance.model_dump()["chain"]
        split = make_split(np.stack([apply_chain(image, chain) for image in images]), split.targets)
    model, params = train_recipe(name, split, tmp_path)
    assert validate_model(model, split, "plain").map50 > 0.6

    save_detector(model, tmp_path / "weights")
    model = load_detector(tmp_path / "weights")
    batch = torch.tensor(convert_to_batch(split.images["plain"]))
    wide_image = torch.cat([batch[1:2], batch[2:3]], 2)
    export_onnx(model, [batch[:1], wide_image, batch[:1, :32, :32]], tmp_path / "fp32")
    preprocessing = Preprocessing(InputGeometry((64, 64)), 1, chain)
    manifest = Manifest(["a", "b"], preprocessing, 0.5, nms_config=model.spec.nms_config)
    inspector = BundleInspector(tmp_path / "fp32", manifest)
    box_errors = [
        np.abs(inspector.detect_defects(image).boxes[0] - target.boxes[0]).max()
        for image, target in zip(images, split.targets, strict=True)
    ]
    assert np.median(box_errors) < 6
    if not model.head.capabilities.has_network:
        return

    pruned = prune_channels(prune_blocks(model, batch[:1], 0.5), batch[:1], 0.5)
    assert count_flops(pruned, batch[:1]) < count_flops(model, batch[:1])
    export_onnx(pruned, [batch[:1]], tmp_path / "pruned")
    quantize_model(pruned, tmp_path / "pruned", batch[:2].numpy(), tmp_path / "int8")
    BundleInspector(tmp_path / "int8", manifest).detect_defects(images[0])

    good_parts = Batch(batch[:2], pad_targets([make_target()] * 2))
    terms = ModelWithLoss(pruned, params.train.loss).train()(good_parts)
    sum(value for key, value in terms.items() if key.endswith("_loss")).backward()
    assert terms["box_loss"] == 0
    gradients = [weight.grad for weight in pruned.parameters() if weight.grad is not None]
    assert gradients
    assert all(gradient.isfinite().all() for gradient in gradients)

    spec = model.spec.model_copy(update={"classes": ["a", "b", "c"], "channels": 3})
    assert warm_start_model(model, spec).eval()(batch[:1].repeat(1, 1, 1, 3)).scores.shape[2] == 3


@pytest.mark.parametrize("name", mark_slow_recipes("bolt-vgg", "vgg16", "svm"))
def test_with_image_level_labels_the_whole_image_is_classified(name, tmp_path):
    # Six images with horizontal stripes, six with vertical stripes, and six good parts.
    images = np.random.default_rng(0).integers(100, 120, (18, 64, 64), np.uint8)
    images[:6, ::8] = 220
    images[6:12, :, ::8] = 220
    defective_targets = [make_target((0, 0, 64, 64), labels=[index // 6]) for index in range(12)]
    split = make_split(images, defective_targets + [make_target()] * 6)
    model, _ = train_recipe(name, split, tmp_path, classification_only=True)
    batch = torch.tensor(convert_to_batch(images))
    output = model(batch)
    assert output.boxes.tolist() == [[[0, 0, 64, 64]]] * 18
    expected = [[True, False]] * 6 + [[False, True]] * 6 + [[False, False]] * 6
    assert (output.scores[:, 0] > 0.5).tolist() == expected
    export_onnx(model, [batch[:1]], tmp_path / "model")


@pytest.mark.parametrize(("name", "expected"), [("yolov3", 61_949_149), ("yolov4", 64_363_101)])
def test_yolo_has_the_published_parameter_count_for_80_classes(name, expected):
    clusters = [(side, side) for side in range(1, 10)]
    with torch.device("meta"):
        model = make_recipe_detector(load_recipe_params(name), clusters, channels=3, classes=80)
    assert sum(parameter.numel() for parameter in model.parameters()) == expected


@pytest.mark.parametrize("name", ["default", "fabric-yolov3"])
def test_a_model_recipe_resets_the_params_of_earlier_recipes(tmp_path, name):
    text = format_commented_yaml(Params())
    for recipe in [*METHODS, *BASELINES, "small", name]:
        text = apply_overrides(text, [load_recipe(recipe)], recipe)
    (tmp_path / "params.yaml").write_text(text)
    assert load_params(tmp_path / "params.yaml") == load_recipe_params(name)
    assert load_recipe_params("default") == Params()


@pytest.mark.parametrize("name", ABLATIONS)
def test_an_ablation_gives_distinct_variants_of_the_methods_in_its_summary(name):
    methods = [method for method in METHODS if method in read_recipe_summary(ABLATIONS[name])]
    assert methods
    for method in methods:
        candidates = load_candidates([name], load_recipe_params(method), [])
        distinct_params = {params.model_dump_json() for params in candidates.values()}
        assert len(distinct_params) == len(candidates) > 1


@pytest.mark.parametrize(
    ("overlay", "message"),
    [
        ({"train": {"nms": "softer"}}, "Set train.loss.box to kl"),
        ({"train": {"pieces": 16}}, "does not split into 16 equal micro-batches"),
        ({"train": {"network": {"neck": "fusion"}}}, r"Set anchors.strides to \[16\]"),
        ({"train": {"network": {"neck": "pan", "head": "rcnn"}}}, "the same channel count"),
        ({"train": {"loss": {"aplha": 0.5}}}, "Did you mean train.loss.alpha"),
    ],
)
def test_incompatible_params_are_rejected_with_a_remedy(overlay, message):
    with pytest.raises(FlawlineError, match=message):
        load_recipe_params("default", overlay)
