"""A task is one thing that a bundle looks for or grades."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from mammo_infer.domain.geometry import Box
from mammo_infer.domain.request import Request
from mammo_infer.domain.result import LABELS_WORST_FIRST, Finding, Label
from mammo_infer.domain.view import View, Viewer


class Verdict(NamedTuple):
    """The answer of a task that looks for cancer."""

    probability: float
    threshold: float
    label: Label
    findings: tuple[Finding, ...]
    probabilities: dict[str, float] | None = None
    location: Box | None = None
    unlisted: int = 0


class Grade(NamedTuple):
    """The answer of a task that grades the whole image. The result holds it under the task's name."""

    value: str


class Task(ABC):
    """`view` sets its working resolution. Its parts are its own affair."""

    view: Viewer

    @property
    def enough(self) -> int | None:
        """The long side beyond which a picture need not be decoded, or None if it takes every pixel."""
        return self.view.enough

    def check(self, request: Request) -> None:  # noqa: B027
        """Raise `OutOfScopeError` for a request that it can't answer, whatever the picture."""

    @abstractmethod
    def run(self, view: View, request: Request) -> Verdict | Grade | None:
        """None if the request does not concern it."""

    def rehearse(self, view: View) -> None:
        """Run every part once, so that a bundle whose parts don't fit fails on loading and not on a patient."""
        self.run(view, Request())


def combine_verdicts(verdicts: Sequence[Verdict]) -> Verdict:
    """The most suspicious one speaks for the image, and lists the findings of all."""
    worst = max(verdicts, key=lambda verdict: (-LABELS_WORST_FIRST.index(verdict.label), verdict.probability))
    findings = tuple(finding for verdict in verdicts for finding in verdict.findings)
    return worst._replace(findings=findings, unlisted=sum(verdict.unlisted for verdict in verdicts))
