"""The examples of an epoch: oversampled defects, background, and hard negatives."""

import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from flawline.data.preprocessed import PreprocessedSplit
from flawline.transforms.crop_request import CropRequest

_MIN_BACKGROUND_COUNT = 128  # examples per epoch, if the split has that much background
_MAX_HARD_NEGATIVE_FRACTION = 0.5  # of the background examples
_MAX_HARD_NEGATIVE_REPEATS = 2  # per epoch


class Sampler:
    """Draws epochs in which at least half of the examples are defects, if the split has any.

    Attributes:
        good_indices: The indices of the split's images that have no defect.
    """

    def __init__(self, split: PreprocessedSplit) -> None:
        self._sizes = split.sizes
        self._defect_requests, label_sets = _list_defect_requests(split)
        self._defect_weights = _compute_repeat_factors(label_sets)

        usable_indices = [
            index for index in range(len(split.targets)) if not split.has_unlabelled_defects(index)
        ]
        self.good_indices = [
            index for index in usable_indices if not len(split.targets[index].labels)
        ]
        self._background_indices = self.good_indices
        if split.geometry.crop_size and set(split.image_indices).isdisjoint(self.good_indices):
            # There are no good parts, but most crops of a large defective image are background.
            self._background_indices = usable_indices
        sample_area = math.prod(split.geometry.sample_size)
        self._background_weights = np.array(
            [math.prod(split.sizes[index]) / sample_area for index in self._background_indices]
        )

        defect_count = len(self._defect_requests)
        self._background_count = min(
            math.ceil(self._background_weights.sum()), max(defect_count, _MIN_BACKGROUND_COUNT)
        )
        self._foreground_count = max(defect_count, self._background_count) if defect_count else 0

    def __len__(self) -> int:
        """Return the number of examples in an epoch."""
        return self._foreground_count + self._background_count

    def draw_requests(
        self, rng: np.random.Generator, hard_negatives: Sequence[CropRequest] = ()
    ) -> list[CropRequest]:
        """Return an epoch's examples in random order. `hard_negatives` replace some background."""
        hard_negative_count = min(
            int(_MAX_HARD_NEGATIVE_FRACTION * self._background_count),
            _MAX_HARD_NEGATIVE_REPEATS * len(hard_negatives),
        )
        indices = _sample_systematically(self._defect_weights, self._foreground_count, rng)
        requests = [self._defect_requests[index] for index in indices]
        indices = _sample_systematically(np.ones(len(hard_negatives)), hard_negative_count, rng)
        requests += [hard_negatives[index] for index in indices]
        random_count = self._background_count - hard_negative_count
        for index in _sample_systematically(self._background_weights, random_count, rng):
            image_index = self._background_indices[index]
            x, y = (rng.random(2) * self._sizes[image_index]).tolist()
            requests.append(CropRequest(image_index, [x, y, x, y]))
        return [requests[index] for index in rng.permutation(len(requests))]


def _list_defect_requests(split: PreprocessedSplit) -> tuple[list[CropRequest], list[set[int]]]:
    """Return a request per defect (for crops) or per defective image, and the labels of each."""
    requests: list[CropRequest] = []
    label_sets: list[set[int]] = []
    for image_index, target in enumerate(split.targets):
        if split.geometry.crop_size:
            requests += [CropRequest(image_index, box) for box in target.boxes.tolist()]
            label_sets += [{label} for label in target.labels.tolist()]
        elif len(target.labels):
            requests.append(CropRequest(image_index))
            label_sets.append(set(target.labels.tolist()))
    return requests, label_sets


def _compute_repeat_factors(label_sets: Sequence[set[int]]) -> np.ndarray:
    """Return each request's sampling weight, which grows with the rarity of its rarest class.

    It is 1 for a class that is at least half as frequent as the most frequent one.
    """
    counts = Counter(label for labels in label_sets for label in labels)
    imbalance_ratios = np.array(
        [max(counts.values()) / min(counts[label] for label in labels) for labels in label_sets]
    )
    return np.sqrt(np.maximum(imbalance_ratios / 2, 1))


def _sample_systematically(weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Return `count` indices, each as often as its weight implies, rounded up or down."""
    order = rng.permutation(len(weights))
    points = (rng.random() + np.arange(count)) * weights.sum() / max(1, count)
    return order[np.searchsorted(weights[order].cumsum(), points).clip(max=len(weights) - 1)]
