"""Training on two CPU ranks over gloo."""

import os
from pathlib import Path

import pytest
from support.commands import run_command

from flawline.engine.distributed import RENDEZVOUS_FILE_VARIABLE
from flawline.structures.records import read_records
from flawline.utils.parallel import parallel_map


def write_params(workspace_directory, text):
    (workspace_directory / "params.yaml").write_text(text)


def test_two_ranks_match_single_process_in_gradients_and_resumed_training(tmp_path):
    import_paths = [str(Path(__file__).parents[1]), os.environ.get("PYTHONPATH")]
    variables = {
        "WORLD_SIZE": "2",
        RENDEZVOUS_FILE_VARIABLE: str(tmp_path / "rendezvous"),
        "GLOO_SOCKET_IFNAME": "lo",
        "CUDA_VISIBLE_DEVICES": "",
        "PYTHONPATH": os.pathsep.join(filter(None, import_paths)),
    }

    def run_rank(rank):
        command = ("python", "-m", "support.two_rank_checks", tmp_path / f"rank_{rank}")
        return run_command(*command, env=variables | {"RANK": str(rank)}).stdout

    main_stdout, worker_stdout = parallel_map(run_rank, range(2), thread_count=2)
    assert "The gradients match." in main_stdout
    assert "The gradients match." in worker_stdout
    assert "The losses match." in main_stdout
    assert "Resuming after epoch 1." in main_stdout
    assert "Training on 2 x cpu." in main_stdout
    assert "Training on 2 x cpu." not in worker_stdout


@pytest.mark.slow
def test_train_and_prune_commands_run_on_two_ranks(clone):
    # At this learning rate, rounding differences stay small enough to compare the losses.
    train_section = "epochs: 1, learning_rate: 0.00002, mixed_precision: false"
    write_params(clone, f"train: {{{train_section}}}\nprune: {{int8: false}}")

    def read_losses():
        (metrics,) = read_records(clone / "artifacts/train")["train"].history
        return metrics["class_loss"], metrics["box_loss"]

    run_command("flawline", "train", cwd=clone)
    expected_losses = read_losses()
    stdout = run_command("flawline", "train", "--processes", 2, cwd=clone).stdout
    assert stdout.count("Training on 2 x ") == stdout.count("Keeping epoch") == 1
    assert read_losses() == pytest.approx(expected_losses, rel=2e-3)

    stdout = run_command("flawline", "prune", cwd=clone, env={"FLAWLINE_PROCESSES": "2"}).stdout
    assert stdout.count("Training on 2 x ") == stdout.count("fine-tuned") == 1
    assert not list((clone / ".checkpoints").iterdir())


@pytest.mark.slow
def test_batch_size_not_divisible_by_process_count_is_rejected(clone):
    write_params(clone, "train: {batch_size: 7}")
    result = run_command("flawline", "train", "--processes", 2, cwd=clone, status=1)
    assert "train.batch_size is 7, which 2 processes cannot split evenly" in result.stderr


@pytest.mark.slow
@pytest.mark.parametrize("recipe", ["endcap-yolov4", "guided-rcnn", "bolt-vgg"])
def test_recipe_trains_on_two_ranks_with_gradient_accumulation(recipe, tmp_path):
    override = "train={epochs: 2, pieces: 2, backbone: test_resnet, backbone_weights: random}"
    run_command("flawline", "init", tmp_path, "--recipe", f"{recipe}+small", "--set", override)
    (tmp_path / "sample.yaml").write_text("images: 40\nsize: 96\n")
    result = run_command("dvc", "repro", "train", cwd=tmp_path, env={"FLAWLINE_PROCESSES": "2"})
    assert "Training on 2 x " in result.stdout
    assert "Epoch 2/2" in result.stdout
