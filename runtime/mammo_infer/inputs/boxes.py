"""A row's box, from a corner and a size or from two corners."""

import re
from functools import lru_cache
from unicodedata import normalize

from mammo_infer.domain.descriptors import BLANKS
from mammo_infer.domain.errors import UsageError
from mammo_infer.domain.geometry import Box

BOX_COLUMNS = ("x", "y", "width", "height")
# All but the first are the top left corner, and then the bottom right one.
BOX_FORMS = (
    BOX_COLUMNS,
    ("x1", "y1", "x2", "y2"),
    ("x0", "y0", "x1", "y1"),
    ("x", "y", "x2", "y2"),
    ("xmin", "ymin", "xmax", "ymax"),
    ("minx", "miny", "maxx", "maxy"),
    ("left", "top", "right", "bottom"),
)
_THIRD_CORNER = ("x3", "y3")
BOX_NAMES = tuple(dict.fromkeys(name for form in (*BOX_FORMS, _THIRD_CORNER) for name in form))
# Tools disagree on whether the far corner is inside the box.
_SLACK = 1


@lru_cache(maxsize=4096)
def box_name(column: str) -> str | None:
    """One of `BOX_NAMES`, for a column such as `x_min`."""
    name = re.sub(r"(?<=\w)[\s_.-](?=\w)", "", column.lower())
    return name if name in BOX_NAMES else None


def parse_box(columns: dict[str, str]) -> Box | None:
    given: dict[str, str] = {}
    for column, cell in columns.items():
        if (name := box_name(column)) and cell.lower() not in BLANKS and given.setdefault(name, cell) != cell:
            raise UsageError(f"two columns give the box's {name}, and they differ; rename one")
    boxes = {form: _box(form, given) for form in BOX_FORMS if given.keys() >= set(form)}
    if not boxes:
        _check_is_not_half_a_box(given, {box_name(column) for column in columns})
        return None
    (form, box), *others = boxes.items()
    for other_form, other in others:
        if any(abs(ours - theirs) > _SLACK for ours, theirs in zip(box, other, strict=True)):
            raise UsageError(f"{_listed(form)} give one box, and {_listed(other_form)} another; rename one set")
    if min(box.width, box.height) <= 1:
        raise UsageError("a box's width and height are in pixels, and must be more than 1")
    return box


def _box(form: tuple[str, ...], given: dict[str, str]) -> Box:
    x, y, across, down = (_number(name, given[name]) for name in form)
    if form == BOX_COLUMNS:
        return Box(x, y, across, down)
    if "x2" in form and given.keys() >= set(_THIRD_CORNER):
        raise UsageError("with x3 and y3, the corners are an outline's; give the box as xmin, ymin, xmax and ymax")
    if across <= x or down <= y:
        raise UsageError(
            f"{_listed(form[2:])} must be more than {_listed(form[:2])}, as a box's bottom right corner; "
            f"if they are its size, name the columns {_listed(BOX_COLUMNS)}"
        )
    return Box(x, y, round(across - x, 6), round(down - y, 6))


def _check_is_not_half_a_box(given: dict[str, str], names: set[str | None]) -> None:
    """Alone, width and height are the image's size, left and right are breasts, and x1 and x2 could be anything."""
    for form in sorted(BOX_FORMS, key=lambda form: (-len(names & set(form)), -len(given.keys() & set(form)))):
        both_ways = names & set(form[::2]) and names & set(form[1::2])
        is_meant = names & {"x", "y"} if form == BOX_COLUMNS else both_ways
        if is_meant and given.keys() & set(form):
            missing = " or ".join(name for name in form if name not in given)
            has_size = form != BOX_COLUMNS and given.keys() >= {"width", "height"}
            hint = f"; if width and height are the box's, rename {_listed(form[:2])} to x and y" if has_size else ""
            raise UsageError(f"a box needs {_listed(form)}, and has no {missing}{hint}")


def _listed(names: tuple[str, ...]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}"


def _number(name: str, cell: str) -> float:
    text = normalize("NFKC", cell)
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}|[1-9]\.\d{3}", text):
        raise UsageError(f"{name} {cell!r} may hold a thousands separator; write whole pixels without one")
    text = re.sub(r"(?<=\d) (?=\d{3}\b)", "", text, count=1).replace(",", ".").replace("\N{MINUS SIGN}", "-")
    if not re.fullmatch(r"[+-]?\d{1,9}(\.\d*)?([eE][+-]?0?\d)?", text):
        raise UsageError(f"{name} {cell!r} is not a number of pixels")
    number = float(text)
    return int(number) if number.is_integer() else number
