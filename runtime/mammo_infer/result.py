"""What the model says of one input."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

from mammo_infer.geometry import Box

Label = Literal["suspicious", "likely benign", "no mass found"]


@dataclass(frozen=True)
class Finding:
    """A mass, with its box in the input's own pixels. `score` is None for a box that the user gave."""

    box: Box
    score: float | None
    probability: float
    label: Label


@dataclass(frozen=True)
class ModelName:
    name: str
    version: str


@dataclass(frozen=True)
class Result:
    """Only the status `ok` carries a probability: that of the given lesion, or else of the whole image."""

    path: str
    status: Literal["ok", "refused", "error"]
    reason: str | None = None
    modality: str | None = None
    model: ModelName | None = None
    probability: float | None = None
    threshold: float | None = None
    label: Label | None = None
    findings: tuple[Finding, ...] = ()
    notes: tuple[str, ...] = ()
    columns: dict[str, str] | None = None

    def to_dict(self) -> dict[str, Any]:
        """The object that `--json` prints."""
        fields = {name: value for name, value in asdict(self).items() if value is not None and value != ()}
        if self.status == "ok":
            fields["findings"] = [asdict(finding) | {"box": list(finding.box)} for finding in self.findings]
        return fields
