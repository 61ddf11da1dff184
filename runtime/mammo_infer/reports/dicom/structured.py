"""A TID 1500 measurement report (PS3.16): a group for the whole image, and one for each box."""

import re
from typing import Any

import numpy as np
from highdicom import sr
from pydicom import Dataset
from pydicom.sr.coding import Code

from mammo_infer.domain.result import Finding, Result
from mammo_infer.images.dicom.own_output import MANUFACTURER, REPORT, derived_uid
from mammo_infer.images.dicom.tags import text
from mammo_infer.modalities import DEFAULT_MODALITY, modality_named, tagged_modality
from mammo_infer.reports.dicom.source import SourceImage
from mammo_infer.reports.text import LIMITS, MISSED

# Spelled out, since pydicom's own dictionary of codes is slow to load and large.
_DEVICE = sr.CodedConcept("121007", "DCM", "Device")
_PROBABILITY = Code("111047", "DCM", "Probability of cancer")
_CERTAINTY = Code("111012", "DCM", "Certainty of Finding")
_SUMMARY = Code("111017", "DCM", "CAD Processing and Findings Summary")
_WITHOUT_FINDINGS = Code("111241", "DCM", "All algorithms succeeded; without findings")
_WITH_FINDINGS = Code("111242", "DCM", "All algorithms succeeded; with findings")
_FAILED = Code("111245", "DCM", "No algorithms succeeded; without findings")
_IMPRESSION, _COMMENT = Code("121073", "DCM", "Impression"), Code("121106", "DCM", "Comment")
_SIDES = Code("103355008", "SCT", "Width"), Code("121207", "DCM", "Height")
_BREAST = Code("76752008", "SCT", "Breast")
_LEFT, _RIGHT = Code("7771000", "SCT", "Left"), Code("24028007", "SCT", "Right")
_BOTH = Code("51440002", "SCT", "Bilateral")
_PERCENT = Code("%", "UCUM", "Percent")
_MILLIMETRES, _PIXELS = Code("mm", "UCUM", "millimeter"), Code("{pixels}", "UCUM", "pixels")
_UNLINKED = "The image's own UIDs are not valid, so this report refers to it by others."


def structured_report(source: SourceImage, result: Result) -> Dataset:
    evidence, identity = source.stand_in(), source.identity(REPORT, result)
    # Only a class that has frames may be referred to by one (PS3.3 10.3). A comment names the frame in any case.
    kind = source.referenced_class()
    has_frames = re.search("Multi-frame|Enhanced|Tomosynthesis", kind.name) and not kind.is_retired
    image = evidence.SOPClassUID, evidence.SOPInstanceUID, [result.frame] if result.frame and has_frames else None
    modality = tagged_modality(source.facts) or modality_named(result.modality or DEFAULT_MODALITY)
    procedure, mass = (Code(each.value, "SCT", each.meaning) for each in (modality.procedure, modality.mass))
    model = result.model
    algorithm = sr.AlgorithmIdentification(
        _ascii(f"{MANUFACTURER} {model.name}" if model else MANUFACTURER),
        _ascii(model.version if model else identity["software_versions"]),
    )

    def tracked(name: str) -> dict[str, Any]:
        identifier = sr.TrackingIdentifier(derived_uid(identity["sop_instance_uid"], name), name)
        return {"tracking_identifier": identifier, "algorithm_id": algorithm, "finding_sites": _sites(source, result)}

    summary = _WITH_FINDINGS if result.has_findings else _WITHOUT_FINDINGS if result.status == "ok" else _FAILED
    is_given = result.is_of_a_given_lesion
    overall = sr.MeasurementsAndQualitativeEvaluations(
        **tracked("Summary"),
        source_images=[sr.SourceImageForMeasurementGroup(*image)],
        measurements=[] if result.probability is None or is_given else [_percent(_PROBABILITY, result.probability)],
        qualitative_evaluations=[sr.QualitativeEvaluation(_SUMMARY, summary)],
    )
    notes = (*result.notes, *([] if source.has_own_uids() else [_UNLINKED]))
    groups = [_with_words(overall, _impression(result), *notes, LIMITS, "Its probabilities are not screening risks.")]
    for number, finding in enumerate(result.findings, 1):
        x, y, width, height = finding.box
        corners = np.array([(x, y), (x + width, y), (x + width, y + height), (x, y + height), (x, y)], float)
        within = corners.clip(0, (source.header.Columns, source.header.Rows))
        group = sr.PlanarROIMeasurementsAndQualitativeEvaluations(
            **tracked(f"Mass {number}"),
            referenced_region=sr.ImageRegion("POLYLINE", within, sr.SourceImageForRegion(*image)),
            finding_type=mass,
            measurements=_measurements(finding),
        )
        estimated = ["The size is estimated from the detector's pixel spacing."] * bool(result.size_estimated)
        groups.append(_with_words(group, finding.label.capitalize(), *estimated))

    device = sr.DeviceObserverIdentifyingAttributes(derived_uid(MANUFACTURER), MANUFACTURER)
    content = sr.MeasurementReport(
        sr.ObservationContext(observer_device_context=sr.ObserverContext(_DEVICE, device)),
        procedure,
        groups,
    )
    return source.adopt(sr.ComprehensiveSR([evidence], content[0], is_complete=True, **identity))


def _sites(source: SourceImage, result: Result) -> list[sr.FindingSite] | None:
    """The breast, with its side from CID 244, if that is known."""
    laterality = {"left": _LEFT, "right": _RIGHT}.get(result.side or source.facts.side or "")
    if not laterality and text(source.header, "ImageLaterality") == "B":
        laterality = _BOTH
    return [sr.FindingSite(_BREAST, laterality)] if laterality else None


def _impression(result: Result) -> str:
    if result.label is None:
        return f"Not analysed: {result.reason}. This says nothing of the breast."
    words = f"{result.label.capitalize()}. Images are flagged from a probability of {result.threshold or 0:.0%}."
    return words if result.label == "suspicious" else f"{words} {MISSED}"


def _measurements(finding: Finding) -> list[sr.Measurement]:
    millimetres = finding.size_mm if finding.size_mm and np.isfinite(finding.size_mm).all() else None
    sizes, unit = (millimetres, _MILLIMETRES) if millimetres else (finding.box[2:], _PIXELS)
    return [
        *(sr.Measurement(name, float(size), unit) for name, size in zip(_SIDES, sizes, strict=True)),
        _percent(_PROBABILITY, finding.probability),
        *([] if finding.score is None else [_percent(_CERTAINTY, finding.score)]),
    ]


def _percent(name: Code, share: float) -> sr.Measurement:
    return sr.Measurement(name, round(100 * share, 2), _PERCENT)


def _with_words(group: Any, impression: str, *comments: str) -> Any:
    for name, words in ((_IMPRESSION, impression), *((_COMMENT, comment) for comment in comments)):
        group[0].ContentSequence.append(sr.TextContentItem(name, _ascii(words), "CONTAINS"))
    return group


def _ascii(words: str) -> str:
    """Which every character set holds."""
    return words.encode("ascii", "replace").decode()
