"""Running command-line programs in a subprocess."""

import os
import subprocess
import sysconfig

# Options of `flawline init` and `flawline run` that shorten the training.
QUICK = ["--set", "train.epochs=12", "--set", "train.batch_size=8"]

# Puts this interpreter's `flawline` and `dvc` first, whether or not its environment is activated.
ENVIRONMENT = {"PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]}


def run_command(*command, cwd=None, status=0, env=None):
    """Run `command` with the further variables `env`, and return its CompletedProcess.

    Asserts that it exits with `status` and prints no traceback.
    """
    result = subprocess.run(
        [str(argument) for argument in command],
        cwd=cwd,
        env=os.environ | ENVIRONMENT | (env or {}),
        capture_output=True,
        text=True,
    )
    assert result.returncode == status, result.stdout + result.stderr
    assert "Traceback" not in result.stderr, result.stderr
    return result
