"""A manifest in the making, and what was left out of it."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from mammo_export.data.cases import Case, to_case
from mammo_export.workspace.errors import DataError
from mammo_infer.domain.descriptors import BLANKS
from mammo_infer.domain.errors import UsageError
from mammo_infer.domain.facts import Facts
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

    def add(self, where: str, image: Path, label: str, tagged: Facts | None = None, /, **cells: object) -> None:
        """The cells are a manifest's, and go through its reader. The tags give a side or view that they don't."""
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
        tagged = tagged or Facts()
        if not row.side and columns.get("side", "").lower() not in BLANKS:
            self.notes.append(("side not copied: it is not left or right", where))
        for name, ours, theirs in (("side", row.side, tagged.side), ("view", row.view, tagged.view)):
            if ours and theirs and ours != theirs:
                self.notes.append((f"the table's {name} is kept, though the file's tags give another", where))
        return self.cases.append(replace(to_case(row), side=row.side or tagged.side, view=row.view or tagged.view))

    def leave_out(self, where: object, reason: str) -> None:
        self.notes.append((f"left out: {reason}", str(where)))
