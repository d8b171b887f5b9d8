"""The ingest stage: validate and split labelled images, and pack them into one data set."""

from pathlib import Path

import numpy as np

from flawline.config.files import read_mapping, validate_config
from flawline.config.params import IngestParams
from flawline.data.dataset import IMAGES_FILE, INDEX_FILE, DatasetIndex, ImageRecord
from flawline.data.ingest.audit import create_audit, print_audit
from flawline.data.ingest.scan import DatasetScan, scan_dataset
from flawline.data.ingest.source import check_source, is_sample, open_source
from flawline.data.input_geometry import select_input_geometry
from flawline.data.split_manifest import SplitManifest
from flawline.data.synthetic import SampleParams, generate_sample
from flawline.imaging.decode import decode_pixels, read_file
from flawline.imaging.depth import DepthCurve, fit_depth_curve, measure_used_bins
from flawline.pipeline.graph import SAMPLE_DIRECTORY
from flawline.structures.polygons import encode_outline
from flawline.structures.records import StageRecord
from flawline.utils import console
from flawline.utils.errors import FlawlineError
from flawline.utils.files import compute_fingerprint
from flawline.utils.locations import Location
from flawline.utils.parallel import parallel_map


def run_ingest(params: IngestParams, split_manifest_file: Location, output_directory: Path) -> None:
    """Write the packed data set and the stage's record, and add new images to the manifest."""
    check_source(params.data, output_directory.parent)
    manifest = SplitManifest.read_or_create(split_manifest_file)
    with open_source(params.data) as source:
        is_synthetic = is_sample(source)
        root = output_directory / SAMPLE_DIRECTORY if is_synthetic else source
        if is_synthetic:
            generate_sample(validate_config(SampleParams, read_mapping(source), source), root)
            console.stdout.print(
                "This is a synthetic sample. Set ingest.data to train on real images."
            )
        scan = scan_dataset(root, params, manifest.get_assignment(params))
        if error := scan.blocking_error or scan.get_untrainable_reason():
            raise FlawlineError(error)
        records = _pack_images(scan, output_directory / IMAGES_FILE)
        depth_curve = _fit_depth_curve(scan)
    manifest.write_sorted(split_manifest_file)

    train_records = [record for record in records if record.split == "train"]
    geometry = select_input_geometry(train_records, params.image_size)
    DatasetIndex(
        classes=scan.classes,
        geometry=geometry,
        channels=1 if all(scan.images[index].is_grey for index in scan.splits) else 3,
        depth_curve=depth_curve,
        synthetic=is_synthetic,
        records=records,
    ).write(output_directory / INDEX_FILE)
    audit = create_audit(scan)
    StageRecord(
        stage="ingest",
        params=params.model_dump(),
        tags={
            "data_hash": compute_fingerprint(output_directory / INDEX_FILE),
            "synthetic": str(is_synthetic).lower(),
        },
        metrics={
            f"ingest.{split}_images": counts.image_count for split, counts in audit.counts.items()
        },
        details=audit.model_dump() | {"framing": geometry.format_summary()},
    ).write_to_output(output_directory)
    print_audit(audit, verbose=False)
    console.stdout.print(geometry.format_summary())


def _fit_depth_curve(scan: DatasetScan) -> DepthCurve:
    """Return the mapping from 16 to 8 bits for all images, fitted on the train split."""

    def measure_file(path: Path) -> np.ndarray:
        return measure_used_bins(decode_pixels(read_file(path), path))

    images = [scan.images[index] for index in scan.get_split_indices("train")]
    paths = [image.path for image in images if image.is_high_depth]
    return fit_depth_curve(parallel_map(measure_file, paths))


def _pack_images(scan: DatasetScan, path: Path) -> list[ImageRecord]:
    """Concatenate the image files of all splits into `path`, and return their records."""
    labels = {name: label for label, name in enumerate(scan.classes)}
    records = []
    with path.open("wb") as file:
        for index in sorted(scan.splits):
            image = scan.images[index]
            offset = file.tell()
            length = file.write(read_file(image.path))
            outlines = [
                encode_outline(image.outlines.get(item, [])) or None for item in image.objects
            ]
            records.append(
                ImageRecord(
                    name=image.name,
                    split=scan.splits[index],
                    size=image.size,
                    offset=offset,
                    length=length,
                    boxes=[box for _, box in image.objects],
                    labels=[labels[name] for name, _ in image.objects],
                    outlines=outlines if image.outlines else None,
                    part_id=scan.part_ids[index],
                    split_group=scan.split_groups[index],
                    digest=image.digest,
                )
            )
    return records
