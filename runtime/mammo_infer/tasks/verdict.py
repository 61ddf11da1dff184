"""From logits and a finder's scores to a probability, a label and findings."""

from collections.abc import Callable
from dataclasses import replace

from mammo_infer.domain.geometry import Box
from mammo_infer.domain.result import Finding, Label
from mammo_infer.domain.task import Verdict
from mammo_infer.domain.view import View
from mammo_infer.parts.calibration import DIGITS, Calibration, Scale, log_score
from mammo_infer.parts.dense_finder import Survey
from mammo_infer.parts.finder import Candidate

# The evidence in an image without a single candidate.
NO_EVIDENCE = -30.0


def of_logits(logit: float, scale: Scale, normal_logit: float | None, normal: Scale | None) -> Verdict:
    """For one lesion, or an image that is classified whole."""
    probability = scale.probability(logit)
    label = _label(probability, scale)
    if normal is None or normal_logit is None:
        return Verdict(probability, scale.threshold, label, ())
    classes = normal.three_classes(probability, normal_logit)
    if label == "likely benign" and classes["normal"] > classes["benign"]:
        label = "no mass found"
    return Verdict(probability, scale.threshold, label, (), classes)


def of_candidates(
    view: View,
    candidates: list[Candidate],
    logit_of: Callable[[Box], float],
    calibration: Calibration,
    min_score: float | None,
) -> Verdict:
    """For an image whose marks are classified one by one."""
    cut_off = calibration.min_score if min_score is None else min_score
    findings: list[Finding] = []
    strongest, decisive = NO_EVIDENCE, None
    for rank, (box, score) in enumerate(candidates):
        score = round(score, DIGITS)
        counts = calibration.counts(rank, score)
        if not counts and score < cut_off:  # no need to classify the rest
            break
        reported = view.as_reported(box)
        logit = logit_of(view.mapping.to_copy(reported))
        findings.append(_finding(reported, score, calibration.mass, logit))
        if counts and (evidence := calibration.evidence(score, logit)) > strongest:
            strongest, decisive = evidence, rank
    return _of_image(strongest, findings, decisive, candidates, calibration, min_score)


def of_survey(survey: Survey, calibration: Calibration, min_score: float | None) -> Verdict:
    """For an image that a dense finder judged. Its marks are on the image's own scale, and share its threshold."""
    if not (candidates := survey.marks()):
        return _of_image(NO_EVIDENCE, [], None, [], calibration, min_score)
    evidence = survey.evidence_by_mark([box for box, _ in candidates])
    decisive = evidence.index(strongest := max(evidence))
    # The strongest mark speaks for the image. All rise alike, so that none jumps when the lead passes to another.
    evidence = [survey.evidence - (strongest - each) for each in evidence]
    findings = [
        _finding(survey.view.as_reported(box), round(score, DIGITS), calibration.image, logit)
        for (box, score), logit in zip(candidates, evidence, strict=True)
    ]
    return _of_image(survey.evidence, findings, decisive, candidates, calibration, min_score)


def _of_image(
    evidence: float,
    findings: list[Finding],
    decisive: int | None,
    candidates: list[Candidate],
    calibration: Calibration,
    min_score: float | None,
) -> Verdict:
    """`min_score` only chooses what is listed: the label follows the bundle's own cut-off."""

    def scoring(least: float) -> set[int]:
        return {rank for rank, finding in enumerate(findings) if (finding.score or 0) >= least}

    probability, by_default = calibration.image.probability(evidence), scoring(calibration.min_score)
    label: Label = "likely benign" if by_default else "no mass found"
    if probability >= calibration.image.threshold and decisive is not None:  # never flag an image without showing why
        label, findings[decisive] = "suspicious", replace(findings[decisive], label="suspicious")
        by_default.add(decisive)
    if calibration.pooled:
        by_default |= {rank for rank, finding in enumerate(findings) if finding.label == "suspicious"}
    listed = by_default if min_score is None else scoring(min_score)
    normal = calibration.normal_image
    return Verdict(
        probability,
        calibration.image.threshold,
        label,
        tuple(findings[rank] for rank in sorted(listed)),
        normal.three_classes(probability, emptiness(candidates)) if normal else None,
        unlisted=len(by_default - listed),
    )


def emptiness(candidates: list[Candidate]) -> float:
    """The finder's evidence that an image is normal: the weakness of its best candidate."""
    return -log_score(candidates[0].score if candidates else 0)


def _finding(box: Box, score: float, scale: Scale, logit: float) -> Finding:
    probability = scale.probability(logit)
    return Finding(box.rounded(), score, probability, _label(probability, scale))


def _label(probability: float, scale: Scale) -> Label:
    return "suspicious" if probability >= scale.threshold else "likely benign"
