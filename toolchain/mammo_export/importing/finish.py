"""Audit a draft, write it as a manifest, and say what happened."""

from collections import Counter
from pathlib import Path

from mammo_export.data.cases import write_manifest
from mammo_export.importing.audit import keep_patients_on_one_side, remove_duplicates
from mammo_export.importing.draft import DraftManifest
from mammo_export.workspace.errors import DataError
from mammo_infer.domain.text import printable
from mammo_infer.reports.spreadsheet import csv_writer


def finish(draft: DraftManifest, out: Path, copies: Path | None) -> str:
    if any(case.split for case in draft.cases) and (unsplit := [case for case in draft.cases if not case.split]):
        raise DataError(f"{unsplit[0].where}: it has no split, though others have one")
    remove_duplicates(draft)
    keep_patients_on_one_side(draft)
    examples = dict(reversed(draft.notes))
    counts = Counter(what for what, _ in draft.notes)
    lines = [printable(f"{count:6} {what} (first: {examples[what]})") for what, count in counts.most_common()]
    if not (cases := draft.cases):
        raise DataError("\n".join(["nothing was imported", *lines]))

    out.parent.mkdir(parents=True, exist_ok=True)
    notes = out.with_suffix(".notes.csv")
    if copies:
        from mammo_export.importing.deidentify import deidentify

        copies = copies.resolve()
        copies.parent.mkdir(parents=True, exist_ok=True)
        key = copies.with_name(f"{copies.name}.key")
        cases = deidentify(cases, copies, key)
        notes = copies.with_name(f"{copies.name}.{notes.name}")  # it names the originals, so not among the copies
    if draft.notes:
        with csv_writer(notes, ["what", "where"]) as write:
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
        lines.append(f"Keep {key} private. With it, a later import gives a patient the same pseudonym.")
    return "\n".join(heading + lines)
