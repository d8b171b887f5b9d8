"""`flawline predict`."""

import json
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from flawline.utils.errors import FlawlineError

if TYPE_CHECKING:
    import numpy as np

    from flawline.inference.bundle import PartConfig
    from flawline.inference.inspector import BundleInspector
    from flawline.inference.part_files import PartFiles
    from flawline.inference.results import Inspection, PartInspection

ModelArgument = Annotated[str, typer.Argument(help="A bundle directory, or models:/NAME@ALIAS.")]
DeviceOption = Annotated[
    Literal["cpu", "cuda", "tensorrt"], typer.Option(help="cuda and tensorrt need onnxruntime-gpu.")
]


def run_predict(
    model: ModelArgument,
    inputs: Annotated[list[str], typer.Argument(help="Image files, or directories of them.")],
    print_json: Annotated[
        bool, typer.Option("--json", help="Print each result as a line of JSON.")
    ] = False,
    min_score: Annotated[
        float | None,
        typer.Option(min=0, max=1, help="List defects from this score up. Verdicts do not change."),
    ] = None,
    csv_path: Annotated[
        Path | None, typer.Option("--csv", metavar="FILE", help="Save a table of the results here.")
    ] = None,
    draw_directory: Annotated[
        Path | None, typer.Option("--draw", metavar="DIR", help="Save annotated copies here.")
    ] = None,
    labelme_directory: Annotated[
        Path | None,
        typer.Option("--labelme", metavar="DIR", help="Save copies with LabelMe files here."),
    ] = None,
    group_by: Annotated[
        str | None,
        typer.Option(
            metavar="PATTERN",
            help="Give one verdict for each part, named as by ingest.group_by. The default is the "
            "bundle's pattern, if it has one; '' gives one verdict for each image.",
        ),
    ] = None,
    images_per_part: Annotated[
        int | None, typer.Option(min=1, help="A part with fewer images gets the verdict error.")
    ] = None,
    device: DeviceOption = "cpu",
) -> None:
    """Inspect images. The exit status is 1 if any image or part could not be inspected."""
    from flawline.api import Inspector
    from flawline.inference.inspect_files import find_images, inspect_files
    from flawline.inference.part_files import group_files, inspect_parts
    from flawline.inference.result_files import (
        create_annotation_writer,
        create_labelme_writer,
        open_csv_writer,
    )
    from flawline.utils import console
    from flawline.utils.parallel import count_usable_cores

    image_paths, skipped_paths = find_images(inputs)
    # An image gets several threads only if there are fewer images than cores.
    threads = 1 if len(image_paths) >= count_usable_cores() else 0
    inspector = Inspector.load(model, threads, device)
    pattern = _select_pattern(group_by, images_per_part, inspector.manifest.parts)
    parts = group_files(image_paths, inputs, pattern) if pattern else None
    verdict_counts: Counter[str] = Counter()
    with ExitStack() as stack:
        writers = []
        if draw_directory:
            writers.append(create_annotation_writer(image_paths, draw_directory))
        if labelme_directory:
            writers.append(create_labelme_writer(image_paths, labelme_directory))
        write_rows = stack.enter_context(open_csv_writer(csv_path)) if csv_path else None
        progress_bar = stack.enter_context(console.create_progress_bar())
        task = progress_bar.add_task("Inspecting", total=len(image_paths))

        def write_image(path: str, image: "np.ndarray | None", result: "Inspection") -> None:
            for write_result in writers:
                write_result(path, image, result)
            progress_bar.advance(task)

        if parts is None:
            format_result = _format_json_line if print_json else _format_text_line
            for path, image, result in inspect_files(inspector, image_paths, min_score):
                verdict_counts[result.verdict] += 1
                print(format_result(path, result), flush=True)
                write_image(path, image, result)
                if write_rows:
                    write_rows(path, result, None, None)
        else:
            format_part = _format_part_json_line if print_json else _format_part_text_lines
            results = inspect_parts(inspector, parts, min_score, images_per_part, write_image)
            for files, part in zip(parts, results, strict=True):
                verdict_counts[part.verdict] += 1
                print(format_part(files, part), flush=True)
                if write_rows:
                    for path, result in zip(files.image_paths, part.images, strict=True):
                        write_rows(path, result, files.part_id, part)
    if skipped_paths:
        typer.echo(_format_skipped_files(skipped_paths), err=True)
    summary = _format_summary(verdict_counts, inspector)
    typer.echo(summary if parts is None else f"Parts: {summary}", err=True)
    raise typer.Exit(1 if verdict_counts["error"] else 0)


def _select_pattern(
    group_by: str | None, images_per_part: int | None, config: "PartConfig | None"
) -> str | None:
    """Return the pattern that groups images: `group_by`, or that of the bundle's `config`."""
    if group_by is None and config:
        return config.group_by
    if images_per_part and not group_by:
        raise FlawlineError(
            f"--images-per-part is {images_per_part}, but images are not grouped. Add --group-by."
        )
    if group_by and not (config or images_per_part):
        typer.echo(
            "The bundle has no image count for a part, so a missing image is not detected. "
            "Set --images-per-part.",
            err=True,
        )
    return group_by


def _format_json_line(path: str, result: "Inspection") -> str:
    return json.dumps({"image": path, **result.to_dict()})


def _format_text_line(path: str, result: "Inspection") -> str:
    defects = ", ".join(defect.format_caption() for defect in result.defects)
    return f"{result.verdict:<5}  {path}  {result.error or defects}".rstrip()


def _format_part_json_line(files: "PartFiles", part: "PartInspection") -> str:
    pairs = zip(files.image_paths, part.images, strict=True)
    images = [{"image": path, **result.to_dict()} for path, result in pairs]
    return json.dumps({"part": files.part_id, **part.to_dict(), "images": images})


def _format_part_text_lines(files: "PartFiles", part: "PartInspection") -> str:
    """Return a line for the part, and an indented line for each of its images."""
    image_lines = list(map(_format_text_line, files.image_paths, part.images))
    if files.part_id is None:
        return image_lines[0]
    detail = part.error or f"score {part.score:.2f}"
    return "\n  ".join([f"{part.verdict:<5}  part {files.part_id}  {detail}", *image_lines])


def _format_skipped_files(paths: list[Path]) -> str:
    suffix_counts = Counter(path.suffix.lower() or "no suffix" for path in paths)
    counts = ", ".join(f"{count} {suffix}" for suffix, count in suffix_counts.most_common())
    return f"Skipped files that are not images, such as {paths[0]}: {counts}"


def _format_summary(verdict_counts: Counter[str], inspector: "BundleInspector") -> str:
    counts = ", ".join(f"{verdict_counts[name]} {name}" for name in ("pass", "fail", "error"))
    version = f", version {inspector.version}" if inspector.version else ""
    return f"{counts}, by model {inspector.model_id}{version}"
