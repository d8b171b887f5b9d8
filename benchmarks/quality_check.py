"""Measure what the image quality check adds to a bundle's latency.

python benchmarks/quality_check.py BUNDLE IMAGE_DIRECTORY
"""

import sys
import time
from dataclasses import replace

import numpy as np

from flawline import Inspector
from flawline.inference.inspect_files import find_images

IMAGE_COUNT = 40
ROUND_COUNT = 15


def measure_latency_ms(inspector: Inspector, images: list[np.ndarray]) -> float:
    """Return the median latency of `inspector` on the decoded `images`."""
    durations = []
    for image in images:
        start = time.perf_counter()
        inspector(image)
        durations.append(time.perf_counter() - start)
    return 1000 * float(np.median(durations))


def main(bundle_directory: str, image_directory: str) -> None:
    inspector = Inspector.load(bundle_directory)
    paths, _ = find_images([image_directory])
    images = list(map(inspector.read_pixels, paths[:IMAGE_COUNT]))
    manifests = inspector.manifest, replace(inspector.manifest, quality_limits=None)
    latencies = np.zeros((ROUND_COUNT, len(manifests)))
    for round_index, manifest_index in np.ndindex(latencies.shape):
        inspector.manifest = manifests[manifest_index]
        latencies[round_index, manifest_index] = measure_latency_ms(inspector, images)
    checked_ms, unchecked_ms = np.median(latencies, axis=0)
    overhead = checked_ms / unchecked_ms - 1
    print(f"{checked_ms:.2f} ms with the check, {unchecked_ms:.2f} ms without: {overhead:+.1%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
