"""An evaluation's answers as a table, with a row for each of the manifests' test rows."""

from pathlib import Path

from mammo_export.data.cases import Case
from mammo_export.evaluation.decisions import Answer
from mammo_export.evaluation.masses import AnswersBySet
from mammo_infer.inputs.boxes import BOX_COLUMNS
from mammo_infer.reports.spreadsheet import csv_writer

_PREFIXES = {"image": "mass", "described": "described", "assessed": "assessed"}


def write_cases(
    path: Path, cases: list[Case], masses: AnswersBySet, images: list[Answer], groups: dict[str, dict[str, str]]
) -> None:
    """`groups` holds each row's group, by column. A row that was refused or could not be read has no answers."""
    by_row = {_PREFIXES[name]: {each.case.where: each for each in answers} for name, answers in masses.items()}
    by_image = {each.case.image: each for each in images}
    if images:
        by_row["whole"] = {case.where: by_image[case.image] for case in cases if case.image in by_image}
    header = ["row", "image", "patient", "label", *BOX_COLUMNS]
    header += [f"{prefix}_{name}" for prefix in by_row for name in ("probability", "label")]
    header += [f"group_{column}" if column in header else column for column in groups]
    with csv_writer(path, header) as write:
        for case in cases:
            cells = [Path(case.where).name, case.image, case.patient, case.label, *(case.box or [None] * 4)]
            for answers in by_row.values():
                answer = answers.get(case.where)
                cells += [answer.probability, answer.result.label] if answer else [None, None]
            write([*cells, *(by_where[case.where] for by_where in groups.values())])
