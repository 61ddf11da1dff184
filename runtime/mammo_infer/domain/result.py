"""What the model says of one input."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal, get_args

from mammo_infer.domain.facts import Facts
from mammo_infer.domain.geometry import Box

Label = Literal["suspicious", "likely benign", "no mass found"]
LABELS_WORST_FIRST: tuple[Label, ...] = get_args(Label)
MASS = "mass"
_NOT_PRINTED = ("study", "patient", "unlisted", "grades")


@dataclass(frozen=True)
class Finding:
    """What a task found, boxed in the input's own pixels. `score` is None for a box that the user gave."""

    box: Box
    score: float | None
    probability: float
    label: Label
    size_mm: tuple[float, float] | None = None
    kind: str = MASS

    def to_dict(self) -> dict[str, Any]:
        fields = {"box": list(self.box), "score": self.score, "probability": self.probability, "label": self.label}
        size = {"size_mm": list(self.size_mm)} if self.size_mm else {}
        return fields | size | ({} if self.kind == MASS else {"kind": self.kind})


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
    side: str | None = None
    view: str | None = None
    probability: float | None = None
    threshold: float | None = None
    label: Label | None = None
    findings: tuple[Finding, ...] = ()
    size_estimated: bool | None = None
    notes: tuple[str, ...] = ()
    overlay: str | None = None
    columns: dict[str, str] | None = None
    # Equal for the images of one study, and left out of every output.
    study: str | None = field(default=None, repr=False)
    # By class, from a bundle that has three.
    probabilities: dict[str, float] | None = None
    # A whole-image network's guess at where a mass would lie. Every image gets one, so it is no finding.
    location: Box | None = None
    frame: int | None = None  # of a cine loop, from 1
    sr: str | None = None  # the structured report's path; the overlay's Secondary Capture lies beside it
    grades: dict[str, str] = field(default_factory=dict)  # by the name of the task that gave each
    patient: str | None = field(default=None, repr=False)  # a digest, as `study` is, and in no output either
    unlisted: int = field(default=0, repr=False)  # the findings that a `min_score` keeps off the list

    @property
    def is_of_a_given_lesion(self) -> bool:
        return bool(self.findings) and self.findings[0].score is None

    @property
    def has_findings(self) -> bool:
        """By the bundle's own cut-off, whichever a `min_score` lists."""
        return self.is_of_a_given_lesion or (self.label != "no mass found" and bool(self.findings or self.unlisted))

    def with_facts(self, facts: Facts) -> "Result":
        result = replace(self, side=facts.side, view=facts.view, study=facts.study, patient=facts.patient)
        if not (facts.spacing and self.findings):
            return result
        across, down = facts.spacing
        measured = [
            replace(finding, size_mm=(round(finding.box.width * across, 1), round(finding.box.height * down, 1)))
            for finding in self.findings
        ]
        return replace(result, findings=tuple(measured), size_estimated=facts.spacing_estimated)

    def to_dict(self) -> dict[str, Any]:
        """The object that `--json` prints."""
        fields = {name: _plain(value) for name, value in asdict(self).items() if value not in (None, ())}
        if self.status == "ok":
            fields["findings"] = [finding.to_dict() for finding in self.findings]
        return {name: value for name, value in fields.items() if name not in _NOT_PRINTED} | self.grades


def _plain(value: object) -> object:
    return list(value) if isinstance(value, tuple) else value
