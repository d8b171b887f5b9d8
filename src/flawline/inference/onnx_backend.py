"""The predictor's backend for ONNX Runtime."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from onnxruntime import InferenceSession

from flawline.imaging.preprocess import convert_to_batch
from flawline.inference.predictor import NetworkOutputs
from flawline.inference.session import Device, open_session
from flawline.structures.geometry import InputGeometry
from flawline.utils.errors import FlawlineError
from flawline.utils.parallel import count_usable_cores, parallel_map


class OnnxBackend:
    """Runs an ONNX model on one tile at a time, with the tiles spread over the CPU's cores."""

    def __init__(
        self, model_file: Path, geometry: InputGeometry, threads: int = 0, device: Device = "cpu"
    ) -> None:
        """Load `model_file` on `device`. A `threads` of 0 uses every core."""
        fixed_size = None if geometry.scale else geometry.input_size
        self._session = open_session(model_file, threads, fixed_size, device)
        self._output_names = [output.name for output in self._session.get_outputs()]
        # One tile per core has a higher throughput than all cores on one tile.
        has_tiles_on_cpu = geometry.scale and device == "cpu"
        self._worker_count = (threads or count_usable_cores()) if has_tiles_on_cpu else 1
        self._worker_session = open_session(model_file, 1) if self._worker_count > 1 else None

    def __call__(self, tiles: Iterable[np.ndarray], tile_count: int) -> Iterator[NetworkOutputs]:
        """Yield the outputs of each of `tiles`. Raises FlawlineError if one is not finite."""
        if self._worker_session and tile_count >= self._worker_count:
            run_tile = partial(self._run_tile, self._worker_session)
            return parallel_map(run_tile, tiles, self._worker_count)
        return (self._run_tile(self._session, tile) for tile in tiles)

    def _run_tile(self, session: InferenceSession, tile: np.ndarray) -> NetworkOutputs:
        arrays = session.run(self._output_names, {"image": convert_to_batch(tile[None])})
        outputs = {name: array[0] for name, array in zip(self._output_names, arrays, strict=True)}
        for name, array in outputs.items():
            if not np.isfinite(array).all():
                raise FlawlineError(
                    f"The model's output {name!r} contains NaN or infinity. Copy the bundle again."
                )
        return outputs
