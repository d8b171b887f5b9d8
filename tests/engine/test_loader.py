import pytest
import torch
from support.splits import make_split, make_squares_split

from flawline.config.params import FLIPS_ONLY, AugmentParams
from flawline.engine.batches import BatchDataset, EpochConfig
from flawline.engine.loader import PrefetchLoader


@pytest.mark.parametrize("worker_count", [0, 2])
def test_prefetching_never_yields_stale_batches(monkeypatch, worker_count):
    monkeypatch.setattr("flawline.engine.loader.count_loader_workers", lambda device: worker_count)
    squares = make_squares_split()
    images = squares.images["plain"]
    split = make_split(images, squares.targets, enhanced=images + 20)
    dataset = BatchDataset(split, batch_size=4, seed=0)
    policies = [AugmentParams(), FLIPS_ONLY, AugmentParams(), FLIPS_ONLY, AugmentParams()]
    loader = PrefetchLoader(dataset, policies, torch.device("cpu"))

    for epoch, variant in [(1, "plain"), (2, "plain"), (3, "enhanced"), (4, "enhanced")]:
        if epoch == 4:
            next(loader.iterate_epoch(epoch, [variant], []))  # interrupted, and then restarted
        config = EpochConfig(epoch, [variant], [], policies[epoch - 1])
        expected = [dataset[config, step] for step in range(len(dataset))]
        actual = list(loader.iterate_epoch(epoch, [variant], []))
        assert len(actual) == 4
        torch.testing.assert_close(actual, expected, rtol=0, atol=0)
