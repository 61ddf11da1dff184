"""Results in words."""

from mammo_infer.domain.result import Finding, Result
from mammo_infer.domain.text import printable

LIMITS = "Research software, not a medical device. It looks for masses only, not for calcifications."
MISSED = "This does not mean that the breast is healthy: masses can be missed."
NOTICE = f"{LIMITS}\nIts probabilities are not screening risks: "


def notice(malignant_shares: dict[str, float | None]) -> str:
    """The shares are by modality."""
    if None in malignant_shares.values():
        return NOTICE + "they follow the mix of cases that it was trained on."
    several = len(malignant_shares) > 1
    shares = " or ".join(f"{share:.0%}" + f" ({name})" * several for name, share in malignant_shares.items())
    return NOTICE + f"they come from a set in which {shares} of the masses were malignant."


def describe(result: Result) -> str:
    tags = ", ".join(filter(None, [result.side and f"{result.side} breast", result.view]))
    title = f"{result.path} ({tags})" if tags else result.path
    if result.status != "ok":
        return printable(
            f"{title}: NOT ANALYSED, {'refused' if result.status == 'refused' else 'unreadable'}: {result.reason}"
        )

    chance, flagged = percent(result.probability), f"(flagged from {percent(result.threshold)})"
    if result.is_of_a_given_lesion:
        lines = [
            f"The given mass, {_place(result.findings[0], result)}: {chance} chance that it is malignant {flagged}."
        ]
    else:
        lines = [f"Whole image: {chance} chance of a malignant mass {flagged}."]
        for number, finding in enumerate(result.findings, 1):
            lines += [
                f"{number}. Possible {finding.kind}, {_place(finding, result)}, finder score {finding.score:.2f}",
                f"   {finding.label.capitalize()}: {percent(finding.probability)} chance of cancer.",
            ]
        if result.unlisted:
            lines.append(f"Not listed: {result.unlisted} possible mass(es) with a finder score under --min-score.")
        if result.label != "suspicious":
            lines.append(MISSED)
    if result.probabilities:
        lines.append("By class: " + ", ".join(f"{name} {percent(each)}" for name, each in result.probabilities.items()))
    lines += [f"{name.capitalize()}: {grade}" for name, grade in result.grades.items()]
    lines += [*result.notes, *([f"Overlay: {result.overlay}"] if result.overlay else [])]
    lines += [f"DICOM report: {result.sr}"] if result.sr else []
    return "\n  ".join(map(printable, [f"{title}: {str(result.label).upper()}", *lines]))


def percent(share: float | None) -> str:
    return f"{min(max(share or 0, 0.01), 0.99):.0%}"  # no model is ever certain


def _place(finding: Finding, result: Result) -> str:
    x, y = finding.box.centre
    size = f"{finding.box.width} x {finding.box.height} px"
    if finding.size_mm:
        size = f"{'about ' if result.size_estimated else ''}{finding.size_mm[0]:.0f} x {finding.size_mm[1]:.0f} mm"
    return f"{size}, centred on pixel ({x:.0f}, {y:.0f})"
