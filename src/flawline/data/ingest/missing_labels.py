"""The policy for images without usable labels.

If they were taken as good parts, any defect in them would be trained as background.
"""

from pathlib import Path

from flawline.data.formats.records import LoadedDirectory

_MAX_LISTED_FILES = 3


def get_missing_labels_error(directory: LoadedDirectory, policy: str) -> str | None:
    """Return why ingest must stop under `policy`, the value of `ingest.unlabelled`, or None."""
    if policy == "skip":
        return None
    records = directory.records.values()
    pending_records = [record for record in records if record.pending_reason and not record.error]
    if pending_records and policy == "stop":
        example = pending_records[0]
        return (
            f"{len(pending_records)} of {len(records)} images have no labels that can be used, "
            f"such as {example.path}: {example.pending_reason}. To exclude these images, set "
            "ingest.unlabelled to skip."
        )
    unlabelled_paths = [record.path for record in records if record.is_unlabelled]
    if not unlabelled_paths:
        return None
    summary = (
        f"{len(unlabelled_paths)} of {len(records)} images have no labels"
        f"{_format_annotation_files(directory)}, such as {unlabelled_paths[0]}."
    )
    if related_files := _find_related_files(directory, set(unlabelled_paths)):
        listed_files = list(related_files.items())[:_MAX_LISTED_FILES]
        return (
            f"{summary} They cannot be taken as good parts, since their labels may be in files "
            f"that were not used ({len(related_files)}). Correct those or move them out of the "
            "data, or set ingest.unlabelled to skip."
            + "".join(f"\n  {path} is {description}." for path, description in listed_files)
        )
    if policy == "good":
        return None
    return (
        f"{summary} Set ingest.unlabelled to good if they are good parts, or to skip if they are "
        "not labelled yet."
    )


def _find_related_files(directory: LoadedDirectory, image_paths: set[Path]) -> dict[Path, str]:
    """Return the description of each unused file that may annotate any of `image_paths`."""
    descriptions: dict[Path, str] = {}
    for file in directory.unused_files:
        if file.images is None or not file.images.isdisjoint(image_paths):
            descriptions.setdefault(file.path, file.description)
    return descriptions


def _format_annotation_files(directory: LoadedDirectory) -> str:
    """Return " in " and the annotation files' names, or "" if there are none or too many."""
    records = directory.records.values()
    names = sorted({record.annotation.file.name for record in records if record.annotation})
    return f" in {', '.join(names)}" if 0 < len(names) <= _MAX_LISTED_FILES else ""
