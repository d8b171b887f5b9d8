"""The audit: a scan's counts and findings, for the terminal and the report."""

from collections import Counter, defaultdict

import numpy as np
from pydantic import BaseModel, Field

from flawline.data.dataset import SPLITS, Split
from flawline.data.ingest.scan import DatasetScan, escape_unprintable
from flawline.structures.boxes import get_box_sizes
from flawline.utils import console

_MAX_LINES_PER_KIND = 5
_KIND_PREFIX_LENGTH = 12  # findings whose actions share a prefix of this length are of one kind


class _AuditModel(BaseModel, serialize_by_alias=True):
    """An object in the details of ingest's record. A field's alias is its stored key."""


class Finding(_AuditModel):
    """An irregularity in `file`, and the `action` that ingest took."""

    file: str
    action: str


class SplitCounts(_AuditModel):
    """The numbers of images, good images, boxes by class name, outlines and groups in a split."""

    image_count: int = Field(serialization_alias="images")
    good_count: int = Field(serialization_alias="good")
    box_counts: dict[str, int] = Field(serialization_alias="boxes")
    outline_count: int = Field(serialization_alias="outlines", exclude_if=lambda count: not count)
    group_count: int = Field(serialization_alias="groups")


class Audit(_AuditModel):
    """The summary of a `DatasetScan`.

    Attributes:
        formats: The number of images by annotation format.
        counts: The counts by split.
        box_sizes: By class name, the minimum, median and maximum (width, height) in pixels.
        leak_counts: By split, the number of images that it lost to an earlier split.
        error_count: The number of unusable files, which are the first of `findings`.
        findings: Every irregularity.
        duplicates: The names in each set of byte-identical images.
    """

    formats: dict[str, int]
    counts: dict[str, SplitCounts]
    box_sizes: dict[str, list[list[float]]]
    leak_counts: dict[str, int] = Field(serialization_alias="leaked")
    error_count: int = Field(serialization_alias="faults")
    findings: list[Finding]
    duplicates: list[list[str]]


def create_audit(scan: DatasetScan) -> Audit:
    """Return the summary of `scan`. Excluded images appear in the findings, not in the counts."""
    class_names = scan.classes
    errors = [
        (name, f"excluded: {message.replace(f'{scan.root}/', '')}") for name, message in scan.errors
    ]
    return Audit(
        formats=scan.formats,
        counts={split: _count_split(scan, split, class_names) for split in SPLITS},
        box_sizes={name: _compute_box_size_quantiles(scan, name) for name in class_names},
        leak_counts=scan.leak_counts,
        error_count=len(errors),
        findings=[
            Finding(file=name, action=escape_unprintable(action))
            for name, action in [*errors, *scan.notes]
        ],
        duplicates=_find_exact_duplicates(scan),
    )


def _count_split(scan: DatasetScan, split: Split, class_names: list[str]) -> SplitCounts:
    indices = scan.get_split_indices(split)
    images = [scan.images[index] for index in indices]
    box_counts = Counter(name for image in images for name, _ in image.objects)
    return SplitCounts(
        image_count=len(images),
        good_count=sum(not image.objects for image in images),
        box_counts={name: box_counts[name] for name in class_names},
        outline_count=sum(len(image.outlines) for image in images),
        group_count=len({scan.split_groups[index] for index in indices}),
    )


def _compute_box_size_quantiles(scan: DatasetScan, class_name: str) -> list[list[float]]:
    boxes = [
        box
        for index in scan.splits
        for name, box in scan.images[index].objects
        if name == class_name
    ]
    return np.quantile(get_box_sizes(np.array(boxes)), [0, 0.5, 1], axis=0).round(1).tolist()


def _find_exact_duplicates(scan: DatasetScan) -> list[list[str]]:
    names_by_digest: defaultdict[str, list[str]] = defaultdict(list)
    for image in scan.images:
        names_by_digest[image.digest].append(image.name)
    return [names for names in names_by_digest.values() if len(names) > 1]


def print_audit(audit: Audit, verbose: bool) -> None:
    """Print `audit`. Without `verbose`, print only the first few findings of each kind."""
    formats = ", ".join(f"{name} ({count} images)" for name, count in audit.formats.items())
    console.stdout.print(f"Labels: {formats or 'none'}")
    _print_counts(audit)
    _print_findings(audit.findings, verbose)
    _print_duplicates(audit.duplicates, verbose)
    for split, count in audit.leak_counts.items():
        console.stdout.print(
            f"Leakage: {count} {split} images show a part that is in an earlier split, "
            f"and are excluded from {split}."
        )


def _print_counts(audit: Audit) -> None:
    split_counts = audit.counts.values()
    rows = [
        ["images", *(str(counts.image_count) for counts in split_counts), ""],
        ["parts", *(str(counts.group_count) for counts in split_counts), ""],
        ["good images", *(str(counts.good_count) for counts in split_counts), ""],
    ]
    for name, sizes in audit.box_sizes.items():
        sizes_text = ", ".join(f"{width:.0f}x{height:.0f}" for width, height in sizes)
        rows.append([name, *(str(counts.box_counts[name]) for counts in split_counts), sizes_text])
    if any(counts.outline_count for counts in split_counts):
        rows.append(
            ["boxes with an outline", *(str(counts.outline_count) for counts in split_counts), ""]
        )
    console.print_table(["", *audit.counts, "Smallest, median, largest box"], rows)


def _print_findings(findings: list[Finding], verbose: bool) -> None:
    kind_counts: Counter[str] = Counter()
    for finding in findings:
        kind = finding.action[:_KIND_PREFIX_LENGTH]
        kind_counts[kind] += 1
        if verbose or kind_counts[kind] <= _MAX_LINES_PER_KIND:
            console.stdout.print(f"{finding.file}: {finding.action}")
    if not verbose and max(kind_counts.values(), default=0) > _MAX_LINES_PER_KIND:
        console.stdout.print(f"`flawline check` lists all {len(findings)} findings.")


def _print_duplicates(duplicates: list[list[str]], verbose: bool) -> None:
    printed_sets = duplicates if verbose else duplicates[:_MAX_LINES_PER_KIND]
    for names in printed_sets:
        console.stdout.print(f"Exact duplicates: {', '.join(names)}")
    if len(printed_sets) < len(duplicates):
        console.stdout.print(f"`flawline check` lists all {len(duplicates)} sets of duplicates.")
