"""The import path that is stored in the loader script of MLflow models of bundle formats 1 to 6.

Those models carry their own copy of Flawline, but Python ignores it in a process that has already
imported the installed package.
"""

from flawline.api import Inspector

__all__ = ["Inspector"]
