import torch
from support.models import make_tiny_detector
from support.structures import make_target

from flawline.engine.batches import pad_targets
from flawline.models.losses.assigners import assign_task_aligned


def test_tiny_and_thin_boxes_each_get_positive_prior():
    output = make_tiny_detector()(torch.zeros(2, 64, 416, 1, dtype=torch.uint8))
    boxes = [(7, 7, 10, 10), (5, 39, 405, 41), (0, 0, 60, 60)]
    assignment = assign_task_aligned(output, pad_targets([make_target(), make_target(*boxes)]))
    assert set(assignment.image_indices.tolist()) == {1}
    for box in boxes:
        is_assigned_to_box = (assignment.boxes == torch.tensor(box)).all(1)
        assert assignment.scores[is_assigned_to_box].max() >= 0.6
