"""A manifest in the making, and what was left out of it."""

from dataclasses import dataclass, field
from pathlib import Path

from mammo_export.data.cases import Case, to_case
from mammo_export.workspace.errors import DataError
from mammo_infer.domain.errors import UsageError
from mammo_infer.inputs.manifest import parse_row
from mammo_infer.modalities import DEFAULT_MODALITY

SKIP = "skip"


@dataclass
class DraftManifest:
    """`labels` maps the source's own words, in lower case, to labels or to `SKIP`."""

    labels: dict[str, str] = field(default_factory=dict)
    modality: str = DEFAULT_MODALITY
    cases: list[Case] = field(default_factory=list)
    # What happened, and to which row or file.
    notes: list[tuple[str, str]] = field(default_factory=list)

    def add(self, where: str, image: Path, label: str, **cells: object) -> None:
        """The cells are a manifest's, and go through its reader."""
        label = self.labels.get(label.lower(), label)
        if not label or label == SKIP:
            return self.leave_out(where, "its label is skipped" if label else "it has no label")
        columns = {name: str(cell) for name, cell in cells.items() if cell is not None}
        try:
            row = parse_row(where, columns | {"image": str(image), "label": label}, Path())
        except UsageError as error:
            hint = f". Map it with --label '{label}=benign', or to {SKIP}" if "unknown label" in str(error) else ""
            raise DataError(f"{where}: {error}{hint}") from error
        if row.label is None:
            return self.leave_out(where, "it has no label")
        return self.cases.append(to_case(row))

    def leave_out(self, where: object, reason: str) -> None:
        self.notes.append((f"left out: {reason}", str(where)))
