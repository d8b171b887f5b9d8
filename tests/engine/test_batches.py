import torch
from support.splits import make_squares_split

from flawline.config.params import FLIPS_ONLY
from flawline.engine.batches import BatchDataset, EpochConfig


def test_multi_scale_resizes_boxes_with_images():
    dataset = BatchDataset(make_squares_split(64), batch_size=4, seed=0)
    config = EpochConfig(1, ["plain"], [], FLIPS_ONLY.model_copy(update={"multi_scale": 0.5}))
    heights = set()
    for step in range(len(dataset)):
        batch = dataset[config, step]
        heights.add(batch.images.shape[1])
        for image, box in zip(batch.images, batch.targets.boxes[:, 0], strict=True):
            rows, columns, _ = (image > 165).nonzero().T
            expected = torch.stack([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])
            assert (box - expected).abs().max() <= 1
    assert heights == {64, 96}
