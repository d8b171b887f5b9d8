"""Running a training stage as one process per GPU, through torchrun.

torch is imported inside the functions, so that the command line starts quickly.
"""

import logging
import os
import sys
import tempfile
from collections.abc import Callable

from flawline.utils.errors import FlawlineError
from flawline.utils.parallel import count_usable_cores


def run_on_processes(run_stage: Callable[[], None], process_count: int) -> None:
    """Call `run_stage` once, on rank 0 of `process_count` processes that share its training.

    For several processes, torchrun starts the current command line again for each rank.
    """
    if "TORCHELASTIC_RUN_ID" in os.environ:
        _run_as_rank(run_stage)
    elif process_count > 1:
        _launch_torchrun(process_count)
    else:
        run_stage()


def _run_as_rank(run_stage: Callable[[], None]) -> None:
    from flawline.engine.distributed import get_rank, join_process_group
    from flawline.engine.distributed_trainer import run_worker_loop, stop_workers

    with join_process_group():
        if get_rank() > 0:
            run_worker_loop()
            return
        try:
            run_stage()
        except FlawlineError:
            stop_workers()
            raise
        stop_workers()


def _launch_torchrun(process_count: int) -> None:
    from torch.distributed import run
    from torch.distributed.elastic.multiprocessing.errors import ChildFailedError

    from flawline.engine.distributed import RENDEZVOUS_FILE_VARIABLE

    logging.getLogger("torch.distributed").setLevel(logging.CRITICAL)
    os.environ.setdefault("OMP_NUM_THREADS", str(max(1, count_usable_cores() // process_count)))
    with tempfile.TemporaryDirectory() as temporary_directory:
        # The rendezvous uses files, because torch's TCP store listens on every network interface.
        os.environ |= {
            RENDEZVOUS_FILE_VARIABLE: f"{temporary_directory}/ranks",
            "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1",
            "GLOO_SOCKET_IFNAME": "lo",
            "NCCL_SOCKET_IFNAME": "lo",
        }
        options = {
            "nproc-per-node": process_count,
            "rdzv-backend": "c10d",
            "rdzv-endpoint": f"{temporary_directory}/agent",
            "rdzv-conf": "store_type=file",
            "local-addr": "127.0.0.1",
            "log-dir": temporary_directory,
        }
        flags = [f"--{name}={value}" for name, value in options.items()]
        try:
            run.main([*flags, "--module", "flawline", *sys.argv[1:]])
        except ChildFailedError as error:
            rank, failure = error.get_first_failure()
            raise FlawlineError(
                f"Training process {rank} exited with status {failure.exitcode}. "
                "Any error message from it is printed above."
            ) from None
