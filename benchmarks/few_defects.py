"""Link a workspace's data, with only a few defective images outside the test split.

    python benchmarks/few_defects.py WORKSPACE DIRECTORY [--defective 5] [--seed 0]
    flawline run --data DIRECTORY

The data must be a directory of `images/` and `masks/`, such as KolektorSDD2. All good images and
the whole test split are kept. The defective images go to train, so validation has none.
"""

import argparse
import random
from pathlib import Path

from flawline.config.files import load_params
from flawline.data.dataset import SPLITS, Dataset


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("--defective", type=int, default=5, help="defective training images")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    workspace, output_directory = arguments.workspace, arguments.output_directory
    data_directory = (workspace / load_params(workspace / "params.yaml").ingest.data).resolve()
    dataset = Dataset(workspace / "artifacts/ingest")

    candidates = [record.name for record in dataset.get_records("train") if record.labels]
    selected = random.Random(arguments.seed).sample(candidates, arguments.defective)
    for name in ("images", "masks"):
        (output_directory / name).mkdir(parents=True)
    for split in SPLITS:
        names = [
            record.name
            for record in dataset.get_records(split)
            if split == "test" or not record.labels or record.name in selected
        ]
        (output_directory / f"{split}.txt").write_text("".join(f"{name}\n" for name in names))
        for name in names:
            for path in (name, f"masks/{Path(name).stem}.png"):
                (output_directory / path).symlink_to(data_directory / path)


if __name__ == "__main__":
    main()
