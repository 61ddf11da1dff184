"""Decoders fail in many ways; callers see one."""

import logging
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from mammo_infer.errors import InputError, UnreadableError
from mammo_infer.facts import Facts


class _Silence:
    """Mutes the decoders while any thread is inside, since warning filters belong to the whole process."""

    def __init__(self) -> None:
        self._lock, self._inside, self._undo = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            self._inside += 1
            if self._inside == 1:
                self._undo.enter_context(warnings.catch_warnings())
                warnings.simplefilter("ignore")
                for logger in map(logging.getLogger, ("pydicom", "tifffile", "imagecodecs", "highdicom")):
                    logger.addFilter(self)
                    self._undo.callback(logger.removeFilter, self)

    def __exit__(self, *_error: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._undo.close()

    def filter(self, _record: logging.LogRecord) -> bool:
        return False


_SILENCE = _Silence()


@contextmanager
def decoding(facts: Facts | None = None) -> Iterator[None]:
    """Turn any failure into an `InputError` that carries the facts known so far.

    A decoder's own errors and warnings may quote the header, so none of their text gets out.
    """
    try:
        with _SILENCE:
            yield
    except InputError as error:
        error.facts = facts or error.facts
        raise
    except Exception as error:
        failure = UnreadableError("damaged or truncated file; export it again")
        if isinstance(error, OSError) and error.strerror:
            failure = UnreadableError(error.strerror.lower())
        elif isinstance(error, MemoryError):
            failure = UnreadableError("not enough memory to decode it")
        failure.facts = facts or failure.facts
        raise failure from error
