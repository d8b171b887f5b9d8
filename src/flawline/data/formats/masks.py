"""Mask files as annotations: the image that each belongs to, and the class of each region."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from flawline.data.formats.image_roles import find_mask_directory, strip_mask_affix
from flawline.data.formats.label_maps import LabelMap
from flawline.data.formats.mask_decoding import (
    JPEG_TOLERANCE,
    DecodedMask,
    compute_distance,
    decode_mask,
    format_value,
)
from flawline.data.formats.naming import PathParts, infer_directory_classes, is_normal_name
from flawline.data.formats.resolver import ImageResolver
from flawline.data.formats.shapes import MIN_COMPONENT_AREA
from flawline.data.formats.types import DEFAULT_CLASS, Annotation, LabelError, Shape
from flawline.utils.errors import FlawlineError
from flawline.utils.parallel import parallel_map

_BINARY_VALUES = {1, 255, 65535}
_MAX_VALUE_ERROR = 40  # between an anti-aliased region and the exact value of its class
_LABEL_STUDIO_MASK = re.compile(r"task-\d+-annotation-\d+")


class InvalidMask(NamedTuple):
    """A mask that cannot be used, with the candidate names of its image."""

    path: Path
    image_names: list[str]
    error: LabelError


@dataclass(frozen=True)
class _MaskFile:
    path: Path
    image_names: list[str]
    directory: PathParts  # below the data root, without a directory that is named after the image
    label_map: LabelMap | None


def read_annotations(
    paths: Sequence[Path], root: Path, resolver: ImageResolver, label_maps: dict[Path, LabelMap]
) -> tuple[list[Annotation], list[InvalidMask]]:
    """Return one annotation per image, and the invalid masks."""
    masks = _describe_masks(paths, root, resolver, label_maps)
    decoded_masks, errors = [], []
    for mask, result in zip(masks, parallel_map(_try_decode, masks), strict=True):
        if isinstance(result, LabelError):
            errors.append(InvalidMask(mask.path, mask.image_names, result))
        else:
            decoded_masks.append((mask, result))
    unmapped_masks = [(mask, result) for mask, result in decoded_masks if not mask.label_map]
    _check_background(unmapped_masks)

    value_classes = _infer_value_classes([result for _, result in unmapped_masks])
    directories = {mask.directory for mask in masks}
    inner_classes = infer_directory_classes(map(_get_inner_parts, directories))
    outer_classes = infer_directory_classes(directories)
    image_classes = infer_directory_classes(
        parent.relative_to(root).parts for parent in {image.parent for image in resolver.images}
    )
    annotations: dict[Path, Annotation] = {}
    for mask, result in decoded_masks:
        image = resolver.find_image(mask.image_names, mask.path)
        name = inner_classes.get(_get_inner_parts(mask.directory))
        image_class = image_classes.get(image.parent.relative_to(root).parts) if image else None
        is_repeated = any(len(resolver.list_candidates(key)) > 1 for key in mask.image_names)
        if is_repeated and name and name != image_class and name in image_classes.values():
            # Another class's directory has an image with this name, and this class's has none.
            image = None
            mask = replace(mask, image_names=[f"{mask.path.stem} of {name}"])
        try:
            if mask.label_map:
                objects = _name_regions(result, mask.label_map.names, mask.label_map.file.name)
            elif value_classes and not name:
                objects = _name_regions(result, value_classes, "the other masks")
            else:
                name = name or outer_classes.get(mask.directory) or image_class
                name = DEFAULT_CLASS if not name or is_normal_name(name) else name
                objects = [(name, region.shape) for region in result.regions]
        except LabelError as error:
            errors.append(InvalidMask(mask.path, mask.image_names, error))
            continue
        # An image may have several masks, one per class or defect.
        annotation = annotations.setdefault(
            image or mask.path, Annotation(mask.path, mask.image_names, [], result.size)
        )
        for class_name, shape in objects:
            annotation.add_object(class_name, shape)
        if result.has_foreground and not objects:
            annotation.exclusion_reason = (
                f"{mask.path} is not empty, but has no class region of {MIN_COMPONENT_AREA} "
                "pixels or at full intensity. Draw the defect again, or clear the mask."
            )
    return list(annotations.values()), errors


def _describe_masks(
    paths: Sequence[Path], root: Path, resolver: ImageResolver, label_maps: dict[Path, LabelMap]
) -> list[_MaskFile]:
    """Return, for each of `paths`, its image's candidate names, its directory and its label map."""
    by_directory: defaultdict[Path, list[Path]] = defaultdict(list)
    for path in paths:
        by_directory[path.parent].append(path)
    masks = []
    for directory, files in by_directory.items():
        parts = directory.relative_to(root).parts
        label_map = next(filter(None, map(label_maps.get, files[0].parents)), None)
        stems = [strip_mask_affix(path) or "img" for path in files]  # LabelMe's label.png, img.png
        if _LABEL_STUDIO_MASK.match(stems[0]) and not resolver.has_image(stems[0]):
            raise FlawlineError(
                f"{files[0]} is a mask from Label Studio's PNG export, whose names do not identify "
                "the images. Replace those masks with the JSON export, which has the brush labels."
            )
        # As in MVTec LOCO, an image's masks may be numbered in a directory with its name.
        is_numbered = all(
            (stem.lstrip("0") or "0") == str(index) for index, stem in enumerate(stems)
        )
        is_per_image = (
            bool(parts)
            and resolver.has_image(directory.name)
            and (is_numbered or not any(map(resolver.has_image, stems)))
        )
        masks += [
            _MaskFile(path, [directory.name], parts[:-1], label_map)
            if is_per_image
            else _MaskFile(path, [path.stem, stem], parts, label_map)
            for path, stem in zip(files, stems, strict=True)
        ]
    return masks


def _try_decode(mask: _MaskFile) -> DecodedMask | LabelError:
    try:
        if mask.label_map:
            return decode_mask(mask.path, mask.label_map.background, mask.label_map.has_colors)
        return decode_mask(mask.path)
    except LabelError as error:
        return error


def _get_inner_parts(directory: PathParts) -> PathParts:
    """Drop the components above a mask directory, which name products rather than classes."""
    return directory[find_mask_directory(directory) or 0 :]


def _check_background(masks: Sequence[tuple[_MaskFile, DecodedMask]]) -> None:
    """Raise if the background may not be 0: a wrong guess would turn defects into good parts."""
    nonempty_masks = [(mask, result) for mask, result in masks if result.has_foreground]
    nonzero_borders = [
        (mask.path, result.border_value)
        for mask, result in nonempty_masks
        if result.border_value > (JPEG_TOLERANCE if result.is_antialiased else 0)
    ]
    if 2 * len(nonzero_borders) > len(nonempty_masks):
        path, value = nonzero_borders[0]
        raise FlawlineError(
            f"{len(nonzero_borders)} of {len(masks)} masks, such as {path}, have the value "
            f"{format_value(value)} instead of 0 along their border, so their background is "
            "ambiguous. Add a labelmap.txt to the data with one row per colour, such as "
            "`background:255,255,255::` and `defect:0,0,0::`."
        )


def _infer_value_classes(masks: Sequence[DecodedMask]) -> dict[int, str | None]:
    """Return a class name per mask value, or nothing if the masks are binary."""
    exact_values = [
        {value for value, _ in mask.regions}
        for mask in masks
        if mask.regions and not mask.is_antialiased
    ]
    values = set().union(*exact_values)
    is_binary = len(values) < 2 or (values <= _BINARY_VALUES and max(map(len, exact_values)) == 1)
    if is_binary or len(exact_values) < sum(mask.is_antialiased for mask in masks):
        return {}
    return {value: format_value(value) for value in values}


def _name_regions(
    mask: DecodedMask, names: dict[int, str | None], source: str
) -> list[tuple[str, Shape]]:
    """Return each region's class in `names`, and its shape. `source` is the origin of `names`."""
    objects = []
    for value, shape in mask.regions:
        if mask.is_antialiased:
            class_values = [class_value for class_value, name in names.items() if name]
            distances = compute_distance(np.array(class_values), value)
            if len(class_values) == 1 or (class_values and distances.min() <= _MAX_VALUE_ERROR):
                value = class_values[distances.argmin()]
        elif value not in names and len({*names.values()} - {None}) == 1 and value == 255:
            value = next(
                class_value for class_value, name in names.items() if name
            )  # a binary mask
        if value not in names:
            raise LabelError(
                f"the mask value {format_value(value)} matches no class in {source}. "
                "Export the mask as PNG, without anti-aliasing, in the value of its class."
            )
        if name := names[value]:
            objects.append((name, shape))
    return objects
