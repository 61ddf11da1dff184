"""What a command says while it works."""

import sys
from typing import Any, TypeVar

from tqdm import tqdm

Item = TypeVar("Item")


def progress(items: "list[Item] | range", description: str, **options: Any) -> "tqdm[Any]":
    # A log file gets a line every half minute instead of ten a second.
    return tqdm(
        items, desc=f"  {description}", mininterval=0.1 if sys.stderr.isatty() else 30, maxinterval=60, **options
    )


def say(message: str) -> None:
    tqdm.write(message, file=sys.stderr)
