"""Decoders fail in many ways, and their words may quote the header. Callers see one error, in ours."""

import logging
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any, cast

from mammo_infer.domain.errors import InputError, MammoError, UnreadableError
from mammo_infer.domain.facts import Facts

_DECODERS = ("pydicom", "tifffile", "imagecodecs", "highdicom")
_EVERY_MESSAGE, _NO_MESSAGE = re.compile("").match, re.compile("(?!)").match


class _MutedMessages(threading.local):
    """Stands in for a warning filter's pattern, and matches only in a thread that is decoding."""

    match: Any = _NO_MESSAGE


_muted = _MutedMessages()
_WARNING_FILTER: Any = ("ignore", _muted, Warning, None, 0)


@contextmanager
def _muting_this_thread() -> Iterator[None]:
    """`catch_warnings` would mute every thread, and undo any filter that another one set meanwhile."""

    def is_heard(record: logging.LogRecord) -> bool:
        return not _muted.match(record.name)

    filters, before = cast(list[Any], warnings.filters), _muted.match
    loggers = list(map(logging.getLogger, _DECODERS))
    _muted.match = _EVERY_MESSAGE
    filters.insert(0, _WARNING_FILTER)
    for logger in loggers:
        logger.addFilter(is_heard)
    try:
        yield
    finally:
        for logger in loggers:
            logger.removeFilter(is_heard)
        with suppress(ValueError):  # another thread has reset the filters
            filters.remove(_WARNING_FILTER)
        _muted.match = before


@contextmanager
def decoding(facts: Facts | None = None) -> Iterator[None]:
    """Turn any failure into an `InputError` that carries the facts known so far."""
    try:
        with _muting_this_thread():
            yield
    except InputError as error:
        error.facts = facts or error.facts
        raise
    except MammoError:  # such as a damaged bundle, which the reader's caller loaded to ask it something
        raise
    except Exception as error:
        failure = UnreadableError("damaged or truncated file; export it again")
        if isinstance(error, OSError) and error.strerror:
            failure = UnreadableError(error.strerror.lower())
        elif isinstance(error, MemoryError):
            failure = UnreadableError("not enough memory to decode it")
        failure.facts = facts or failure.facts
        raise failure from error
