"""Turn a queued image into its reports. Only the analyst's process imports this."""

from pathlib import Path

import cv2

from mammo_infer.choice import Models
from mammo_infer.errors import OutOfScopeError, UsageError
from mammo_infer.examination import not_analysed
from mammo_infer.facts import MODALITIES, ULTRASOUND
from mammo_infer.model import Model
from mammo_infer.node.outcome import UNREPORTABLE, Outcome
from mammo_infer.reports.dicom.encode import report_files
from mammo_infer.reports.dicom.source import Source
from mammo_infer.request import Request

_CRASHED = "the image stopped the analysis twice, and was set aside"
_UNTAGGED = Outcome("ignored: ultrasound that no tag says is of the breast")


def load_models(bundles: list[str], threads: int, trusted: bool) -> Models:
    cv2.setNumThreads(threads)
    loaded = (Model.load(bundle, threads=threads, trust_bundle=trusted) for bundle in (*MODALITIES, *bundles))
    by_modality = {model.modality: model for model in loaded}
    if not all(model.finder or model.view.whole for model in by_modality.values()):
        raise UsageError("--model names a bundle that needs a box, and a PACS sends none")
    return Models(by_modality.__getitem__, threads)


def report_on(models: Models, image: Path, header_only: bool) -> Outcome:
    if not (source := Source.read(image)):
        return UNREPORTABLE
    if header_only:
        examined = not_analysed(image, OutOfScopeError(_CRASHED), source.facts)
    elif source.facts.modality == ULTRASOUND and not source.is_breast:
        return _UNTAGGED
    else:
        examined = models.examine(image, Request())
    if examined.result.modality == ULTRASOUND and not source.facts.names_the_breast:  # known only by its pixels
        return _UNTAGGED
    files, reason = tuple(report_files(source, examined)), examined.result.reason
    return Outcome(f"{'not analysed' if files else 'ignored'}: {reason}" if reason else "analysed", files)
