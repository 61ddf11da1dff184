"""How the commands report an error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

import click

from mammo_infer.domain.errors import MammoError, MissingExtraError, UsageError


@contextmanager
def reporting_errors() -> Iterator[None]:
    try:
        if not all(find_spec(package) for package in ("tf_keras", "lightgbm", "pydantic")):
            raise MissingExtraError("mammo-export", "export")
        yield
    except (MammoError, OSError) as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(2 if isinstance(error, UsageError | MissingExtraError) else 1)
