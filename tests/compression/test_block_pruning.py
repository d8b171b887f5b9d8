import torch
from support.models import make_noise_batch, make_tiny_detector

from flawline.compression.block_pruning import find_residual_blocks, prune_blocks


def test_block_pruning_removes_the_darknet_blocks_with_the_smallest_scales():
    model = make_tiny_detector(backbone="darknet53").eval()
    image = make_noise_batch(1)
    blocks = find_residual_blocks(model, image)
    assert len(blocks) == 1 + 2 + 8 + 8 + 4
    zeroed_names = {"stages_2.blocks.3", "stages_4.blocks.0"}
    for name, block in blocks.items():
        block.conv2.bn.weight.data.fill_(0 if name in zeroed_names else -0.5)
    pruned = prune_blocks(model, image, 0.1)
    assert find_residual_blocks(pruned, image).keys() == blocks.keys() - zeroed_names
    assert torch.equal(pruned(image).logits, model(image).logits)
