"""CPU time, peak memory and recall of the near-duplicate search, on generated images.

    python benchmarks/near_duplicates.py [--counts 20000 50000 100000 200000]

Each count runs in a new process. One image in ten is a shifted, re-exposed and noisy copy of the
previous one, and half of those copies are flipped. Run it in the activated environment, on Linux.
"""

import argparse
import resource
import time
from concurrent.futures import ProcessPoolExecutor

import cv2
import numpy as np

from flawline.data.near_duplicates.search import find_near_duplicate_pairs
from flawline.data.near_duplicates.surface_features import create_thumbnail

IMAGE_SIZE = 96
MAX_SHIFT = 2
COPY_INTERVAL = 10


def generate_thumbnails(count: int) -> tuple[list[np.ndarray], set[tuple[int, int]]]:
    """Return the thumbnails, and the index pairs that show one part."""
    rng = np.random.default_rng(0)
    thumbnails = []
    expected_pairs = set()
    for index in range(count):
        if index % COPY_INTERVAL == 1:
            expected_pairs.add((index - 1, index))
            x, y = rng.integers(-MAX_SHIFT, MAX_SHIFT + 1, 2) + MAX_SHIFT
        else:
            coarse = rng.normal(128, 20, (IMAGE_SIZE // 4,) * 2).astype(np.float32)
            surface = cv2.resize(coarse, (IMAGE_SIZE + 2 * MAX_SHIFT,) * 2)
            x = y = MAX_SHIFT
        image = surface[y : y + IMAGE_SIZE, x : x + IMAGE_SIZE] * rng.uniform(0.8, 1.2)
        image += 3 * rng.standard_normal(image.shape, np.float32)
        if index % (2 * COPY_INTERVAL) == 1:
            image = np.fliplr(image)
        thumbnails.append(create_thumbnail(image.clip(0, 255).astype(np.uint8)))
    return thumbnails, expected_pairs


def measure_search(count: int) -> str:
    """Return a table row. The time excludes generating the thumbnails; the memory includes them."""
    thumbnails, expected_pairs = generate_thumbnails(count)
    start = time.process_time()
    actual_pairs = set(find_near_duplicate_pairs(thumbnails, [np.empty((0, 4))] * count))
    seconds = time.process_time() - start
    peak_kib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    recall = len(actual_pairs & expected_pairs) / len(expected_pairs)
    return (
        f"| {count:,} | {seconds:.1f} | {1000 * seconds / count:.2f} | {peak_kib / 2**20:.2f} "
        f"| {peak_kib / count:.1f} | {recall:.3f} | {len(actual_pairs - expected_pairs)} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--counts", type=int, nargs="+", default=[20_000, 50_000, 100_000, 200_000])
    print("| Images | CPU s | CPU ms per image | Peak GiB | KiB per image | Recall | False pairs |")
    print("|---" * 7 + "|")
    for count in parser.parse_args().counts:
        with ProcessPoolExecutor(1) as pool:
            print(pool.submit(measure_search, count).result(), flush=True)


if __name__ == "__main__":
    main()
