"""LiteRT and TensorFlow print notices from native code, which no setting silences."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def stderr_to(log: str | Path = os.devnull) -> Iterator[None]:
    """Redirects the whole process, so it is for commands and not for the library's calls."""
    sys.stderr.flush()
    original = os.dup(2)
    with open(log, "wb") as file:
        os.dup2(file.fileno(), 2)
        try:
            yield
        finally:
            sys.stderr.flush()
            os.dup2(original, 2)
            os.close(original)
