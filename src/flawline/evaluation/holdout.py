"""The test images that evaluate uses: no exact copies, and no part that the model has seen."""

from dataclasses import dataclass

from flawline.data.dataset import Dataset, ImageRecord
from flawline.evaluation.comparison import find_excluded_kind, select_unseen_test_images
from flawline.utils.errors import FlawlineError


@dataclass(frozen=True)
class Holdout:
    """The test split without the images that would bias its metrics.

    Attributes:
        records: The remaining images.
        seen_count: The number excluded because the `train.start_from` model saw their parts.
        duplicate_count: The number excluded as exact copies of another test image.
    """

    records: list[ImageRecord]
    seen_count: int
    duplicate_count: int

    def format_exclusions(self) -> list[str]:
        """Return a sentence for each reason for which images were excluded."""
        counts = {
            "the train.start_from model was trained or validated on their parts": self.seen_count,
            "they are exact copies of other test images": self.duplicate_count,
        }
        return [
            f"{count} test images are excluded, because {reason}."
            for reason, count in counts.items()
            if count
        ]


def select_test_images(
    dataset: Dataset, inherited_hashes: set[str], counts_parts: bool = False
) -> Holdout:
    """Return the test images to evaluate on. Raises FlawlineError if it excludes every defect.

    `inherited_hashes` has the SHA-256 prefixes of the images that the `train.start_from` model was
    trained or validated on. With `counts_parts`, a copy of another part's image is kept, since its
    part would be incomplete without it.
    """

    def get_key(record: ImageRecord) -> tuple[str | None, str]:
        return record.part_id if counts_parts else None, record.digest or record.name

    records = dataset.get_records("test")
    unseen = select_unseen_test_images(dataset, inherited_hashes) if inherited_hashes else records
    # Among exact copies, the first one with labels is preferred.
    record_by_key: dict[tuple[str | None, str], ImageRecord] = {}
    for record in sorted(unseen, key=lambda record: not record.labels):
        record_by_key.setdefault(get_key(record), record)
    unique = [record for record in unseen if record_by_key[get_key(record)] is record]
    if image_kind := find_excluded_kind(records, unique):
        raise FlawlineError(
            f"The train.start_from model was trained or validated on every {image_kind}. "
            "Add images of new parts, or set train.start_from to null."
        )
    return Holdout(
        unique, seen_count=len(records) - len(unseen), duplicate_count=len(unseen) - len(unique)
    )
