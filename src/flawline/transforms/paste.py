"""Copy-paste augmentation: a labelled defect, blended into the image of a good part."""

from dataclasses import dataclass

import numpy as np

from flawline.structures.boxes import clip_boxes, get_box_sizes
from flawline.structures.geometry import Size
from flawline.structures.sample import Sample
from flawline.transforms.geometric import translate_target
from flawline.transforms.visibility import clip_target

_MIN_MARGIN = 8  # pixels around the defect's box over which the two images blend
_MARGIN_RATIO = 0.3  # of the box's shorter side, if that is more
_MAX_AREA_FRACTION = 0.25  # of the good part's image that the pasted region may cover
_MIN_OPACITY = 0.6


@dataclass(frozen=True)
class PasteParams:
    """How a defect is pasted. The output is the region `canvas_box` of the good part's image.

    Attributes:
        defect_box: (4,), the defect in the source image.
        margin: The width in pixels of the blend around `defect_box`.
        source_box: Integer (4,), the region of the source that is copied, margin included.
        canvas_box: Integer (4,), in the good part's image.
        destination: Integer (2,), the top-left corner of the copied region in the output.
        opacity: The fraction of its contrast that the defect keeps.
    """

    defect_box: np.ndarray
    margin: float
    source_box: np.ndarray
    canvas_box: np.ndarray
    destination: np.ndarray
    opacity: float

    @property
    def output_size(self) -> Size:
        """The output's width and height."""
        width, height = get_box_sizes(self.canvas_box).tolist()
        return width, height

    @property
    def offset(self) -> np.ndarray:
        """The translation (2,) from the source's pixels to the output's."""
        return self.destination - self.source_box[:2]

    @property
    def pasted_box(self) -> np.ndarray:
        """`defect_box` in the output's pixels."""
        return self.defect_box + np.tile(self.offset, 2)


def draw_paste(
    source_size: Size,
    defect_box: np.ndarray,
    background_size: Size,
    context: np.ndarray,
    rng: np.random.Generator,
) -> PasteParams | None:
    """Draw the paste of `defect_box`, or return None if it is too large for the background.

    The defect keeps its relative position in the image, so that a chip stays on an edge. The
    output extends `context` (2,) pixels beyond the pasted region, as far as the background does.
    """
    source, background = np.array(source_size), np.array(background_size)
    margin = max(_MIN_MARGIN, _MARGIN_RATIO * get_box_sizes(defect_box).min())
    padded_box = defect_box + margin * np.array([-1, -1, 1, 1])
    source_box = clip_boxes(padded_box, (0, 0, *source_size)).round().astype(int)
    size = get_box_sizes(source_box)
    if (size > background).any() or size.prod() > _MAX_AREA_FRACTION * background.prod():
        return None
    relative_position = source_box[:2] / np.maximum(source - size, 1)
    start = np.rint(relative_position * (background - size)).astype(int)
    canvas_start = np.maximum(start - context, 0)
    canvas_end = np.minimum(start + size + context, background)
    return PasteParams(
        defect_box=defect_box,
        margin=margin,
        source_box=source_box,
        canvas_box=np.concatenate([canvas_start, canvas_end]),
        destination=start - canvas_start,
        opacity=rng.uniform(_MIN_OPACITY, 1),
    )


def apply_paste(source: Sample, background: np.ndarray, params: PasteParams) -> Sample:
    """Return a copy of a region of the image `background`, with a defect of `source` in it."""
    canvas = _get_region(background, params.canvas_box).copy()
    defect = _get_region(source.image, params.source_box).astype(np.float32)
    x, y = params.destination
    surface = canvas[y : y + defect.shape[0], x : x + defect.shape[1]]

    alpha = _compute_alpha(params)
    if surface.ndim == 3:
        alpha = alpha[..., None]
    # The gain of each channel matches the defect's surroundings to the background's brightness.
    weights = 1 - alpha + 1e-6
    defect *= (surface * weights).sum(axis=(0, 1)) / ((defect + 1e-3) * weights).sum(axis=(0, 1))
    surface[:] = np.rint(surface + alpha * params.opacity * (defect - surface)).clip(0, 255)

    target = clip_target(source.target, params.source_box)
    return Sample(canvas, translate_target(target, *params.offset))


def _get_region(image: np.ndarray, box: np.ndarray) -> np.ndarray:
    x0, y0, x1, y1 = box
    return image[y0:y1, x0:x1]


def _compute_alpha(params: PasteParams) -> np.ndarray:
    """Return the copied region's weights (H, W): 1 on the defect, falling to 0 over the margin."""
    ramps = []
    for axis in (0, 1):
        pixel_centers = np.arange(params.source_box[axis], params.source_box[axis + 2]) + 0.5
        low, high = params.defect_box[axis], params.defect_box[axis + 2]
        knots = (low - params.margin, low, high, high + params.margin)
        ramps.append(np.interp(pixel_centers, knots, [0, 1, 1, 0]))
    x_ramp, y_ramp = ramps
    return np.outer(y_ramp, x_ramp)
