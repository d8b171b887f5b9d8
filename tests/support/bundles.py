"""Modified copies of a bundle."""

import shutil
from dataclasses import replace

from flawline.inference.bundle import Manifest


def copy_bundle(bundle, directory, **changes):
    """Copy `bundle` to `directory` with `changes` to the manifest's fields and valid checksums."""
    shutil.copytree(bundle, directory, copy_function=shutil.copyfile)
    replace(Manifest.read(bundle), **changes).write(directory)
    return directory
