"""`flawline check`: audit a data set without writing to the workspace."""

import json
from pathlib import Path
from typing import Annotated

import typer

from flawline.pipeline.graph import SPLIT_MANIFEST_FILE
from flawline.utils.errors import FlawlineError


def run_check(
    data: Annotated[str, typer.Argument(help="A directory, a zip file or an s3:// prefix.")],
    coco_file: Annotated[
        Path | None,
        typer.Option("--coco", metavar="FILE", help="Save the boxes, splits and groups as COCO."),
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="KEY=VALUE", help="Override a setting, as in ingest.unlabelled=good."
        ),
    ] = None,
) -> None:
    """Audit images and their labels as ingest would, with the workspace's params, if any."""
    from flawline.config.files import merge_configs, parse_setting, read_mapping, validate_config
    from flawline.config.params import PARAMS_FILE, Params
    from flawline.data.ingest.audit import create_audit, print_audit
    from flawline.data.ingest.coco_export import convert_to_coco
    from flawline.data.ingest.scan import scan_dataset
    from flawline.data.ingest.source import open_source
    from flawline.data.split_manifest import SplitManifest
    from flawline.utils import console

    params_file = Path(PARAMS_FILE)
    values = merge_configs(
        read_mapping(params_file) if params_file.is_file() else {},
        *map(parse_setting, settings or []),
        {"ingest": {"data": data}},
    )
    params = validate_config(Params, values, "The settings").ingest
    if coco_file and coco_file.resolve().is_relative_to(Path(data).resolve()):
        raise FlawlineError(
            f"--coco {coco_file} is inside the data directory {data}, where it would be read as "
            "labels. Save it elsewhere."
        )
    with open_source(data) as root:
        if not root.is_dir():
            raise FlawlineError(f"{data} is not a directory or a zip file. Check the path.")
        assignment = SplitManifest.read_or_create(SPLIT_MANIFEST_FILE).get_assignment(params)
        scan = scan_dataset(root, params, assignment)
        print_audit(create_audit(scan), verbose=True)
        if scan.blocking_error:
            raise FlawlineError(scan.blocking_error)
    if reason := scan.get_untrainable_reason():
        console.stdout.print(f"The data is not sufficient for training yet. {reason}")
    if coco_file:
        text = json.dumps(convert_to_coco(scan), ensure_ascii=False)
        coco_file.write_text(text, encoding="utf-8")
