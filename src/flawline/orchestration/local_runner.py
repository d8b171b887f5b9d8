"""Cached stage runs outside DVC, for `compare` and `cross-validate`."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

from flawline.config.params import Params
from flawline.data.dataset import IMAGES_FILE, INDEX_FILE, DatasetIndex
from flawline.pipeline.graph import STAGES
from flawline.pipeline.identity import compute_stage_identity
from flawline.pipeline.runner import StagePaths, run_stage
from flawline.structures.records import StageRecord
from flawline.utils.files import compute_fingerprint

_CACHE_KEY_FILE = ".done"  # written into an output directory after its stage has succeeded


def write_derived_ingest(
    ingest_directory: Path, index: DatasetIndex, record: StageRecord, output_directory: Path
) -> None:
    """Write an output of ingest with `index` and `record`, linked to the existing one's images."""
    shutil.rmtree(output_directory, ignore_errors=True)
    index.write(output_directory / INDEX_FILE)
    images_file = os.path.relpath(ingest_directory / IMAGES_FILE, output_directory)
    (output_directory / IMAGES_FILE).symlink_to(images_file)
    record.tags["data_hash"] = compute_fingerprint(output_directory / INDEX_FILE)
    record.write_to_output(output_directory)


def run_stages_until(
    last_stage: str,
    params: Params,
    ingest_directory: Path,
    get_parent_directory: Callable[[str], Path],
) -> Path:
    """Run the stages after ingest up to `last_stage`, skipping those whose output is current.

    `get_parent_directory` maps a stage's cache key to the directory that receives its output
    directory and its reports. Returns the output directory of `last_stage`.
    """
    directories = {"ingest": ingest_directory}
    cache_keys = {"ingest": compute_fingerprint(ingest_directory / INDEX_FILE)}
    names = list(STAGES)
    for name in names[1 : names.index(last_stage) + 1]:
        stage = STAGES[name]
        section = params.get_section(name)
        input_keys = [cache_keys[input_name] for input_name in stage.inputs]
        cache_key = compute_stage_identity(stage, section).compute_cache_key(*input_keys)
        parent_directory = get_parent_directory(cache_key)
        cache_keys[name] = cache_key
        directories[name] = parent_directory / name

        key_file = directories[name] / _CACHE_KEY_FILE
        if key_file.is_file() and key_file.read_text() == cache_key:
            continue
        paths = StagePaths(directories, cache_key, reports_directory=parent_directory)
        run_stage(stage, section, paths)
        key_file.write_text(cache_key)
    return directories[last_stage]
