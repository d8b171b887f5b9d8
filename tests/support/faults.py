"""Fault injection."""

import resource
from contextlib import contextmanager
from unittest.mock import patch


@contextmanager
def limit_file_size(byte_count):
    """Make this process's writes past `byte_count` fail, as on a full disk."""
    original_limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (byte_count, original_limits[1]))
    try:
        # An import would otherwise leave a truncated .pyc file, which breaks later processes.
        with patch("sys.dont_write_bytecode", True):
            yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, original_limits)
