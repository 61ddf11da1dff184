"""The toolchain's errors, and how its commands report them."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

import click

from mammo_infer.errors import MammoError, MissingExtraError, UsageError


class RecipeError(MammoError):
    """A recipe that can't be run as written."""


class DataError(MammoError):
    """Manifests that can be read, but not trained or tested on."""


class ExportError(MammoError):
    """A stage whose result is not fit to ship."""


@contextmanager
def reporting_errors() -> Iterator[None]:
    try:
        if not all(find_spec(package) for package in ("tf_keras", "lightgbm", "pydantic")):
            raise MissingExtraError("mammo-export", "export")
        yield
    except (MammoError, OSError) as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(2 if isinstance(error, UsageError | MissingExtraError) else 1)
