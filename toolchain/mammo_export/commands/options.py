"""Options that several commands share."""

import math
import re
from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Any

import click

manifest_path = click.Path(exists=True, dir_okay=False, path_type=Path)
folder_path = click.Path(file_okay=False, path_type=Path)
data_option = click.option(
    "--data", required=True, multiple=True, type=manifest_path, metavar="MANIFEST...", help="One or more manifests."
)
# A click option takes one value, so the manifests after the first arrive as arguments.
more_data_argument = click.argument("more_data", nargs=-1, type=manifest_path, metavar="")


def above_zero(_context: click.Context, _option: click.Parameter, value: float | None) -> float | None:
    if value is not None and not 0 < value < math.inf:
        raise click.BadParameter("it is a number above 0")
    return value


def _per_channel(context: click.Context, option: click.Parameter, text: str | None) -> tuple[float, ...] | None:
    if text is None:
        return None
    try:
        values = tuple(map(float, re.split(r"[,;\s]+", text.strip("[]() "))))
    except ValueError:
        values = ()
    if len(values) not in (1, 3) or not all(map(math.isfinite, values)):
        raise click.BadParameter("it is one number, or one for each of three channels, as in 0.485,0.456,0.406")
    for value in values if option.name == "std" else ():
        above_zero(context, option, value)
    if option.name == "mean" and max(map(abs, values)) > 1:
        raise click.BadParameter("pixels run from 0 to 1; for a model of 0 to 255, divide both --mean and --std by 255")
    return values


def _size(_context: click.Context, _option: click.Parameter, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (sides := re.fullmatch(r"([1-9]\d*)(?:\s*[x,]\s*([1-9]\d*))?", text.strip().lower())):
        raise click.BadParameter("it is a side, such as 224, or a height and a width, such as 1152x896")
    return int(sides[1]), int(sides[2] or sides[1])


def feeding_options(required: bool) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """How a model that was trained elsewhere takes its picture, and gives its answer."""
    tried = "" if required else "  [default: by trial]"
    options = [
        click.option(
            "--mean",
            required=required,
            callback=_per_channel,
            metavar="M",
            help=f"It gets (pixel - M) / S, with pixels from 0 to 1.{tried}",
        ),
        click.option(
            "--std",
            required=required,
            callback=_per_channel,
            metavar="S",
            help="M and S are one number, or three with commas.",
        ),
        click.option(
            "--context",
            type=float,
            callback=above_zero,
            help="The side of the square that it sees, in sides of the lesion's box.  [default: by trial]",
        ),
        click.option("--size", callback=_size, metavar="H[xW]", help="Its input size, if its file leaves that open."),
        click.option(
            "--malignant-class",
            type=click.IntRange(0),
            help="Which of several scores is for malignant, from 0.  [default: the second of two]",
        ),
    ]
    return lambda command: reduce(lambda wrapped, option: option(wrapped), reversed(options), command)


base_option = click.option(
    "--from", "base", metavar="BUNDLE", help="Fine-tune this: a shipped name, a bundle's folder or its run's."
)
ray_option = click.option(
    "--ray", metavar="ADDRESS", help="Share the work out on this Ray cluster: HOST:PORT, or auto."
)
_TABLES = (".csv", ".tsv", ".txt", ".xlsx")


def recipes_and_manifests(words: tuple[str, ...], data: tuple[Path, ...]) -> tuple[list[str], list[Path]]:
    recipes = [word for word in words if not word.lower().endswith(_TABLES)]
    return recipes, [*data, *(manifest_path(word) for word in words if word not in recipes)]
