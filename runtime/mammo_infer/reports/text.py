"""Results in words."""

import re

from mammo_infer.result import Finding, Result

NOTICE = (
    "Research software, not a medical device. It looks for masses only, not for calcifications.\n"
    "Its probabilities are not screening risks: "
)


def notice(malignant_share: float | None) -> str:
    if malignant_share is None:
        return NOTICE + "they follow the mix of cases that it was trained on."
    return NOTICE + f"they come from a set in which {malignant_share:.0%} of the masses were malignant."


def describe(result: Result) -> str:
    if result.status != "ok":
        verb = "refused" if result.status == "refused" else "could not be read"
        lines = [f"{result.path}: NOT ANALYSED, {verb}: {result.reason}"]
    elif result.findings and result.findings[0].score is None:
        lines = [
            f"{result.path}: {_label(result)}",
            f"  The given mass, {_place(result.findings[0])}: {_percent(result.probability)} chance that it is "
            f"malignant (flagged from {_percent(result.threshold)}).",
        ]
    else:
        lines = [
            f"{result.path}: {_label(result)}",
            f"  Whole image: {_percent(result.probability)} chance of a malignant mass "
            f"(flagged from {_percent(result.threshold)}).",
            *(_describe_finding(number, finding) for number, finding in enumerate(result.findings, 1)),
        ]
        if result.label == "suspicious" and all(finding.label != "suspicious" for finding in result.findings):
            lines.append("  The image is flagged as a whole, though no listed mass is suspicious by itself.")
        if result.label != "suspicious":
            lines.append("  This does not mean that the breast is healthy: masses can be missed.")
    return "\n".join(printable(line) for line in [*lines, *(f"  {note}" for note in result.notes)])


def printable(text: str) -> str:
    """With control characters and undecodable bytes escaped, so that a file's name can't drive the terminal."""
    return re.sub("[\x00-\x1f\x7f-\x9f\ud800-\udfff]", lambda match: ascii(match[0])[1:-1], text)


def _label(result: Result) -> str:
    return str(result.label).upper()


def _describe_finding(number: int, finding: Finding) -> str:
    return (
        f"  {number}. Possible mass, {_place(finding)}, finder confidence {_percent(finding.score)}: "
        f"{finding.label}, {_percent(finding.probability)} chance that it is malignant."
    )


def _place(finding: Finding) -> str:
    x, y = finding.box.centre
    return f"{finding.box.width} x {finding.box.height} px around ({x:.0f}, {y:.0f})"


def _percent(share: float | None) -> str:
    return f"{min(max(share or 0, 0.01), 0.99):.0%}"  # no model is ever certain
