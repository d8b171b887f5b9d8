"""Where a list of detections is cut off."""

from dataclasses import dataclass

import numpy as np

from flawline.postprocess.nms import MAX_DETECTIONS, MIN_SCORE


@dataclass(frozen=True)
class ScoreCutoff:
    """Keeps the detections from `min_score`, and the top `min_count` whatever their scores."""

    min_score: float = MIN_SCORE
    min_count: int = 0

    def get_lowest_score(self, top_score: float) -> float:
        """Return a score below which nothing is kept, if the top detection reaches `top_score`."""
        if not self.min_count:
            return self.min_score
        return min(self.min_score, top_score if self.min_count == 1 else MIN_SCORE)

    def select_indices(self, scores: np.ndarray) -> np.ndarray:
        """Return the indices of at most MAX_DETECTIONS kept `scores` (N,), by descending score."""
        count = max(int(np.count_nonzero(scores >= np.float64(self.min_score))), self.min_count)
        return np.argsort(-scores, kind="stable")[: min(count, MAX_DETECTIONS)]
