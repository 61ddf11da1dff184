"""Any spreadsheet with a folder of images, joined on the file's name, or on DICOM tags and the side."""

import re
from collections import defaultdict
from collections.abc import Callable
from itertools import zip_longest
from pathlib import Path, PurePosixPath
from unicodedata import normalize

from mammo_export.data.cases import patient_id
from mammo_export.importing.draft import DraftManifest
from mammo_export.importing.patients import PatientRule
from mammo_export.importing.scan import ScannedImage, scan
from mammo_export.workspace.errors import DataError
from mammo_infer.domain.descriptors import BLANKS, DESCRIPTOR_NAMES
from mammo_infer.domain.errors import UsageError
from mammo_infer.domain.facts import parse_side
from mammo_infer.inputs.boxes import BOX_COLUMNS, BOX_FORMS, BOX_NAMES, box_name
from mammo_infer.inputs.manifest import parse_view
from mammo_infer.inputs.tables import read_table

_COPIED = ("side", "view", "mask", "split", *BOX_NAMES, *DESCRIPTOR_NAMES)
COLUMNS = ("image", "patient", "accession", "label", "outline_x", "outline_y", *_COPIED)

Cells = dict[str, str]
# A row's images, or else why it has none.
Join = Callable[[Cells], list[ScannedImage] | str]


def import_table(
    draft: DraftManifest,
    table: Path,
    folder: Path,
    columns: dict[str, str],
    only: list[tuple[str, str]],
    rule: PatientRule,
) -> None:
    """`columns` gives the table's name for each of `COLUMNS`. `only` holds pairs of a column and a value to keep."""
    rows = _read(draft, table, columns, only)
    given = set(rows[0][1]) if rows else set(COLUMNS)
    if "image" not in given and not ("side" in given and given & {"patient", "accession"}):
        raise UsageError(
            "the table needs an image column, or a side column with a patient or accession column; "
            "name them, as in --column image='File Name'"
        )
    images = scan(folder, draft)
    by_name = _by_name(images)
    join = by_name if "image" in given else _by_tags(images, "accession" if "accession" in given else "patient")
    matched: list[tuple[str, Cells, ScannedImage]] = []
    used: set[Path] = set()
    for where, cells in rows:
        found, masks = join(cells), by_name({"image": cells["mask"]}) if cells.get("mask") else []
        if isinstance(found, str) or isinstance(masks, str):
            draft.leave_out(where, found if isinstance(found, str) else f"its mask: {masks}")
        elif len(found) > 1 and (masks or _has_box(cells)):
            draft.leave_out(where, "its box could belong to several images; give an image or view column")
        else:
            matched += [(where, cells | {"mask": str(masks[0].path) if masks else ""}, image) for image in found]
            used |= {each.path for each in (*found, *masks)}

    patients = {} if "patient" in given else rule.patients([image for _, _, image in matched])
    for where, cells, image in matched:
        copied = {name: cells.get(name) for name in _COPIED} | {"patient": patients.get(image.path) or cells["patient"]}
        draft.add(where, image.path, cells["label"], image.facts, **copied)
    for image in images:
        if image.path not in used:
            draft.leave_out(image.path, "no row matches it")


def _read(
    draft: DraftManifest, table: Path, columns: dict[str, str], only: list[tuple[str, str]]
) -> list[tuple[str, Cells]]:
    columns = {box_name(name) or name: column for name, column in columns.items()}
    if unknown := set(columns) - set(COLUMNS):
        raise UsageError(f"--column {min(unknown)}=...: the names are {', '.join(COLUMNS)}")
    sources = {name: columns.get(name, name).lower() for name in COLUMNS if name not in BOX_NAMES}
    header, lines = read_table(table, sources["label"])
    sources |= _box_sources(table, header, columns)
    for source in [*columns.values(), *(column for column, _ in only)]:
        if source.lower() not in header:
            raise DataError(f"{table}: no column is named '{source}', only {', '.join(filter(None, header))}")
    if twice := [source for source in sources.values() if header.count(source) > 1]:
        raise DataError(f"{table}: two columns are named '{twice[0]}'; rename one")
    if not lines:
        raise DataError(f"{table}: no rows under the header")
    wanted = defaultdict(set)
    for column, value in only:
        wanted[column.lower()].add(value.lower())
    rows = []
    for number, line in lines:
        where, cells = f"{table}, row {number}", dict(zip_longest(header, map(_whole, line), fillvalue=""))
        if any(line[len(header) :]):
            raise DataError(f"{where}: more cells than the header has; quote a value that holds the separator")
        if any(cells[column].lower() not in values for column, values in wanted.items()):
            draft.leave_out(where, "not chosen by --only")
        elif [cell.lower() for cell in line] != header:
            named = {name: cells[source] for name, source in sources.items() if source in header}
            rows.append((where, named | _box_around_outline(where, named)))
    return rows


def _box_sources(table: Path, header: list[str], columns: dict[str, str]) -> dict[str, str]:
    """Naming a column of one form of box, or of an outline, sets aside the table's other forms."""
    chosen = {name: column.lower() for name, column in columns.items() if name in BOX_NAMES}
    for name in ("width", "height"):
        if box_name(chosen.get(name, "")) in {corner for form in BOX_FORMS[1:] for corner in form[2:]}:
            raise UsageError(f"--column {name}={columns[name]} names a corner, not a size; use x1, y1, x2 and y2")
    forms = [form for form in BOX_FORMS if chosen.keys() <= set(form)]
    if not forms:
        raise UsageError("name a box's columns as x, y, width and height, or as x1, y1, x2 and y2, but not as a mix")
    if "outline_x" in columns and not chosen:
        forms = [BOX_COLUMNS]
    # Unless the user has chosen, a third corner comes along, and shows that the first two are an outline's.
    wanted = set(BOX_NAMES) if len(forms) == len(BOX_FORMS) else {name for form in forms for name in form}
    found: dict[str, str] = {}
    for column in header:
        name = box_name(column) or ""
        is_wanted = name in wanted and name not in chosen and column not in chosen.values()
        if is_wanted and found.setdefault(name, column) != column:
            raise DataError(f"{table}: both '{found[name]}' and '{column}' could be {name}; choose with --column")
    return found | chosen


def _has_box(cells: Cells) -> bool:
    return any(all(cells.get(name, "").lower() not in BLANKS for name in form[:2]) for form in BOX_FORMS)


def _box_around_outline(where: str, cells: Cells) -> Cells:
    if not (cells.get("outline_x") or cells.get("outline_y")):
        return {}
    try:
        xs, ys = ([float(word) for word in cells.get(name, "").split()] for name in ("outline_x", "outline_y"))
        box = min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)
    except ValueError:
        raise DataError(f"{where}: outline_x and outline_y each hold numbers, with spaces between") from None
    return {name: f"{value:g}" for name, value in zip(BOX_COLUMNS, box, strict=True)}


def _whole(cell: str) -> str:
    """A spreadsheet's 3.0."""
    return re.sub(r"^(\d+)[.,]0$", r"\1", cell)


def _plain(name: str) -> str:
    """macOS stores an accent apart from its letter, and Excel does not."""
    return normalize("NFC", name).lower()


def _by_name(images: list[ScannedImage]) -> Join:
    """The end of the path, with or without its extension; or else the name up to its first underscore."""
    exact, loose = defaultdict(list), defaultdict(list)
    for image in images:
        for parts in {image.relative.parts, image.relative.with_suffix("").parts}:
            for start in range(len(parts)):
                exact[_plain("/".join(parts[start:]))].append(image)
        loose[_plain(image.path.stem.split("_")[0])].append(image)

    def join(cells: Cells) -> list[ScannedImage] | str:
        parts = PurePosixPath(_plain(cells["image"].replace("\\", "/"))).parts
        # The table may come from another computer, with other folders above these.
        endings = ["/".join(parts[start:]) for start in range(len(parts))]
        whole_paths = [each for end in endings[1:] for each in exact[end] if _plain(each.relative.as_posix()) == end]
        found = exact["/".join(parts)] or whole_paths[:1] or loose["/".join(parts)]
        return found if len(found) == 1 else "several images match it" if found else "no image matches it"

    return join


def _by_tags(images: list[ScannedImage], key: str) -> Join:
    breasts = defaultdict(list)
    for image in images:
        breasts[patient_id(getattr(image, key)), image.facts.side].append(image)

    def join(cells: Cells) -> list[ScannedImage] | str:
        side, view = parse_side(cells["side"]), parse_view(cells.get("view", ""))
        if not side or not cells[key]:
            return f"it has no {key}" if side else "its side is not left or right"
        found = [image for image in breasts[patient_id(cells[key]), side] if view in (None, image.facts.view)]
        if key == "patient" and len({image.facts.study for image in found}) > 1:
            return "its breast has several studies, and the label may hold for one; give an accession column"
        return found or "no image matches it"

    return join
