"""A run's results, gathered by study and breast."""

from collections import Counter
from dataclasses import dataclass, field

from mammo_infer.analysis.two_views import combine_views
from mammo_infer.domain.result import LABELS_WORST_FIRST, Result
from mammo_infer.domain.text import printable
from mammo_infer.reports.text import percent


@dataclass
class _Breast:
    labels: Counter[str] = field(default_factory=Counter)
    highest: dict[object, Result] = field(default_factory=dict)  # for each view and kind of answer
    not_analysed: int = 0

    def describe(self, tagged: bool) -> str:
        """Images with no side may be of two breasts, so their views are not combined."""
        analysed = self.labels.total()
        if not analysed:
            return f"NOT ANALYSED ({self.not_analysed} file(s))"
        worst = next(label for label in LABELS_WORST_FIRST if self.labels[label])
        highest = percent(max(map(_chance, self.highest.values())))
        text = f"{worst.upper()} in {self.labels[worst]} of {analysed} image(s), highest chance {highest}"
        if tagged and (both := combine_views(self.highest.values())) is not None:
            text += f", {percent(both)} from CC and MLO together"
        return text + (f"; {self.not_analysed} more NOT ANALYSED" if self.not_analysed else "")


@dataclass
class _Study:
    first_path: str
    breasts: dict[str | None, _Breast] = field(default_factory=dict)


class Summary:
    def __init__(self) -> None:
        self.statuses: Counter[str] = Counter()
        self.modalities: set[str] = set()
        self._labels: Counter[str] = Counter()
        self._studies: dict[tuple[str, str | None], _Study] = {}
        self._ungrouped = 0

    def add(self, result: Result) -> None:
        self.statuses[result.status] += 1
        if result.label and result.modality:
            self._labels[result.label] += 1
            self.modalities.add(result.modality)
        if not result.study:  # grouping by folder could put two patients together
            self._ungrouped += 1
            return
        # A careless anonymizer gives several patients one study.
        study = self._studies.setdefault((result.study, result.patient), _Study(result.path))
        breast = study.breasts.setdefault(result.side, _Breast())
        if result.label and result.probability is not None:
            breast.labels[result.label] += 1
            kind = result.view, result.modality, result.is_of_a_given_lesion
            breast.highest[kind] = max(result, breast.highest.get(kind, result), key=_chance)
        else:
            breast.not_analysed += 1

    def __str__(self) -> str:
        lines = ["Summary by study and breast"]
        # Numbered, and named by a file, since a study's own identifiers may give the patient away.
        for number, study in enumerate(self._studies.values(), 1):
            lines.append(f"  Study {number}, with {printable(study.first_path)}")
            for side in sorted(study.breasts, key=str):
                name = f"{side} breast" if side else "side not tagged"
                lines.append(f"    {name}: {study.breasts[side].describe(side in ('left', 'right'))}")
        if self._ungrouped:
            lines.append(f"  {self._ungrouped} input(s) name no study, and are only counted below.")
        counts = [f"{self._labels[label]} {label}" for label in LABELS_WORST_FIRST]
        counts += [f"{self.statuses['refused']} refused", f"{self.statuses['error']} unreadable"]
        return "\n".join([*lines, f"  {self.statuses.total()} in all: {', '.join(counts)}."])


def _chance(result: Result) -> float:
    return result.probability or 0.0
