"""Markdown tables, and the text and figures that go in their cells."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

SET_TITLES = {
    "image": "Image only",
    "described": "With shape, margins, density and subtlety",
    "assessed": "With those and the BI-RADS assessment",
}


def table(titles: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    return "".join(f"{line}\n" for line in [header(*titles), *map(_row, rows)])


def header(*titles: str) -> str:
    return f"{_row(titles)}\n{_row(['---'] * len(titles))}"


def _row(cells: Sequence[object]) -> str:
    return f"| {' | '.join(map(str, cells))} |"


def plain(text: str) -> str:
    """Users' text, so that Markdown takes none of it for markup."""
    return re.sub(r"([\\`*_\[\]<>|#&])", r"\\\1", " ".join(text.split()))


def number(value: float | None, style: str = ".3f") -> str:
    return "n/a" if value is None else format(value, style)


def show(figure: Mapping[str, Any] | None, style: str = ".3f", centre: str = "value") -> str:
    """An estimate with its interval, or with the reason why it has none."""
    if figure and "no_interval" in figure:
        return f"{figure[centre]:{style}} ({figure['no_interval']})"
    if figure and figure["low"] == figure["high"]:  # as verification and stored results may have it
        return f"{figure[centre]:{style}} (the same in every resample)"
    return f"{figure[centre]:{style}} ({figure['low']:{style}} to {figure['high']:{style}})" if figure else "n/a"
