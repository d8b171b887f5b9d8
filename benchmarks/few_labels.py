"""Copy a workspace's data set with only a few training images of each class.

    python benchmarks/few_labels.py WORKSPACE DIRECTORY [--per-class 20]
    python benchmarks/pipeline.py --data DIRECTORY

The validation and test splits are copied in full, so the metrics are comparable with the
workspace's.
"""

import argparse
from collections import defaultdict
from pathlib import Path
from statistics import mode

import numpy as np
from peer_training import write_yolo_dataset

from flawline.data.dataset import Dataset


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("output_directory", type=Path)
    parser.add_argument("--per-class", type=int, default=20, help="training images of each class")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    ingest_directory = arguments.workspace / "artifacts/ingest"
    arguments.output_directory.mkdir(parents=True)
    write_yolo_dataset(ingest_directory, arguments.output_directory)

    indices_by_label = defaultdict(list)  # an image counts toward its most frequent label
    for index, record in enumerate(Dataset(ingest_directory).get_records("train")):
        if record.labels:
            indices_by_label[mode(record.labels)].append(index)
    rng = np.random.default_rng(arguments.seed)
    for indices in indices_by_label.values():
        for index in rng.permutation(indices)[arguments.per_class :].tolist():
            for path in arguments.output_directory.glob(f"*/train/{index}.*"):
                path.unlink()


if __name__ == "__main__":
    main()
