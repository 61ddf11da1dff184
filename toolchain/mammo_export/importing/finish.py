"""Audit a draft, write it as a manifest, and say what happened."""

from collections import Counter
from pathlib import Path

from mammo_export.data.cases import write_manifest
from mammo_export.importing.audit import keep_patients_on_one_side, remove_duplicates
from mammo_export.importing.draft import DraftManifest
from mammo_export.workspace.errors import DataError
from mammo_infer.domain.text import printable
from mammo_infer.reports.spreadsheet import csv_writer

_NOTES_SUFFIX = ".notes.csv"


def finish(draft: DraftManifest, out: Path, copies: Path | None) -> str:
    if any(case.split for case in draft.cases) and (unsplit := [case for case in draft.cases if not case.split]):
        raise DataError(f"{unsplit[0].where}: it has no split, though others have one")
    remove_duplicates(draft)
    keep_patients_on_one_side(draft)
    notes = out.with_suffix(_NOTES_SUFFIX)
    if copies and draft.cases:
        from mammo_export.importing.deidentify import deidentify

        copies = copies.resolve()
        copies.parent.mkdir(parents=True, exist_ok=True)
        key = copies.with_name(f"{copies.name}.key")
        deidentify(draft, copies, key)
        notes = copies.with_name(f"{copies.name}.{notes.name}")  # it names the originals, so not among the copies
    examples = dict(reversed(draft.notes))
    counts = Counter(what for what, _ in draft.notes)
    lines = [printable(f"{count:6} {what} (first: {examples[what]})") for what, count in counts.most_common()]
    if not (cases := draft.cases):
        raise DataError("\n".join(["nothing was imported", *lines]))

    out.parent.mkdir(parents=True, exist_ok=True)
    if draft.notes:
        with csv_writer(notes := _claim(notes), ["what", "where"]) as write:
            for note in draft.notes:
                write(note)
        lines.append(f"Each of these is listed in {notes}")
    write_manifest(out, cases, relative=True)

    images, patients = ({getattr(case, name) for case in cases} for name in ("image", "patient"))
    tally = Counter(" ".join(filter(None, [case.split, case.label])) for case in cases)
    heading = [f"Wrote {out}: {len(cases)} rows, {len(images)} images, {len(patients)} patients"]
    heading += [f"{count:6} {name}" for name, count in sorted(tally.items())]
    if unplaced := sum(case.label != "normal" and not (case.box or case.mask) for case in cases):
        lines.append(f"{unplaced} lesions have no box or mask. On whole images, training will use the breast's label.")
    if copies:
        lines.append("Text that is burned into the pixels remains: look at the copies before you share them.")
        lines.append(f"Keep {key} private. With it, a later import gives the same pseudonyms and UIDs.")
    return "\n".join(heading + lines)


def _claim(notes: Path) -> Path:
    """That name or, since an earlier import's notes may have been worked on, the first free one with a number."""
    stem, number = notes.name.removesuffix(_NOTES_SUFFIX), 1
    while True:
        try:
            notes.touch(exist_ok=False)
            return notes
        except FileExistsError:
            number += 1
            notes = notes.with_name(f"{stem}.{number}{_NOTES_SUFFIX}")
