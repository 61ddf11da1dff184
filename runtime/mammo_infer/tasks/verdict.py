"""From logits and a finder's scores to a probability, a label and findings."""

from collections.abc import Callable

from mammo_infer.domain.geometry import Box
from mammo_infer.domain.result import Finding, Label
from mammo_infer.domain.task import Verdict
from mammo_infer.domain.view import View
from mammo_infer.parts.calibration import DIGITS, Calibration, Scale, log_score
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
    """For a searched image. `min_score` only chooses what is listed: the label follows the bundle's own cut-off."""
    cut_off = calibration.min_score if min_score is None else min_score
    listed: dict[int, Finding] = {}
    by_default: set[int] = set()
    strongest, decisive = NO_EVIDENCE, {}
    for rank, (box, score) in enumerate(candidates):
        score = round(score, DIGITS)
        counts = calibration.counts(rank, score)
        if not counts and score < cut_off:  # no need to classify the rest
            break
        reported = view.as_reported(box)
        logit = logit_of(view.mapping.to_copy(reported))
        finding = _finding(reported, score, calibration.mass, logit)
        if score >= cut_off:
            listed[rank] = finding
        if score >= calibration.min_score:
            by_default.add(rank)
        if counts and (evidence := calibration.evidence(score, logit)) > strongest:
            strongest, decisive = evidence, {rank: finding}

    probability = calibration.image.probability(strongest)
    label: Label = "likely benign" if by_default else "no mass found"
    if probability >= calibration.image.threshold:
        label = "suspicious"
        by_default |= decisive.keys()
        if min_score is None:  # never flag an image without showing why
            listed |= decisive
    findings = tuple(listed[rank] for rank in sorted(listed))
    normal = calibration.normal_image
    classes = normal.three_classes(probability, emptiness(candidates)) if normal else None
    return Verdict(
        probability, calibration.image.threshold, label, findings, classes, unlisted=len(by_default - {*listed})
    )


def emptiness(candidates: list[Candidate]) -> float:
    """The finder's evidence that an image is normal: the weakness of its best candidate."""
    return -log_score(candidates[0].score if candidates else 0)


def _finding(box: Box, score: float, scale: Scale, logit: float) -> Finding:
    probability = scale.probability(logit)
    return Finding(box.rounded(), score, probability, _label(probability, scale))


def _label(probability: float, scale: Scale) -> Label:
    return "suspicious" if probability >= scale.threshold else "likely benign"
