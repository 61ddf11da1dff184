"""A run's results, gathered by study and breast."""

from collections import Counter
from dataclasses import dataclass, field

from mammo_infer.reports.text import percent, printable
from mammo_infer.result import Result

_WORST_FIRST = ("suspicious", "likely benign", "no mass found")


@dataclass
class _Breast:
    labels: Counter[str] = field(default_factory=Counter)
    highest: float = 0.0
    not_analysed: int = 0

    def __str__(self) -> str:
        analysed = self.labels.total()
        if not analysed:
            return f"NOT ANALYSED ({self.not_analysed} file(s))"
        worst = next(label for label in _WORST_FIRST if self.labels[label])
        text = f"{worst.upper()} in {self.labels[worst]} of {analysed} image(s), highest chance {percent(self.highest)}"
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
        self._studies: dict[str, _Study] = {}
        self._ungrouped = 0

    def add(self, result: Result) -> None:
        self.statuses[result.status] += 1
        if result.label and result.modality:
            self._labels[result.label] += 1
            self.modalities.add(result.modality)
        if not result.study:  # grouping by folder could put two patients together
            self._ungrouped += 1
            return
        study = self._studies.setdefault(result.study, _Study(result.path))
        breast = study.breasts.setdefault(result.side, _Breast())
        if result.label and result.probability is not None:
            breast.labels[result.label] += 1
            breast.highest = max(breast.highest, result.probability)
        else:
            breast.not_analysed += 1

    def __str__(self) -> str:
        lines = ["Summary by study and breast"]
        # Numbered, and named by a file, since a study's own identifiers may give the patient away.
        for number, study in enumerate(self._studies.values(), 1):
            lines.append(f"  Study {number}, with {printable(study.first_path)}")
            for side in sorted(study.breasts, key=str):
                lines.append(f"    {f'{side} breast' if side else 'side not tagged'}: {study.breasts[side]}")
        if self._ungrouped:
            lines.append(f"  {self._ungrouped} input(s) name no study, and are only counted below.")
        counts = [f"{self._labels[label]} {label}" for label in _WORST_FIRST]
        counts += [f"{self.statuses['refused']} refused", f"{self.statuses['error']} unreadable"]
        return "\n".join([*lines, f"  {self.statuses.total()} in all: {', '.join(counts)}."])
