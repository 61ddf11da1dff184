"""Decoders fail in many ways; callers see one."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from mammo_infer.errors import InputError, UnreadableError
from mammo_infer.facts import Facts


@contextmanager
def decoding(facts: Facts | None = None) -> Iterator[None]:
    """Turn any failure into an `InputError` that carries the facts known so far.

    A decoder's own errors and warnings may quote the header, so none of their text gets out.
    """
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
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
