"""Turn a queued image into its reports. Only the analyst's process imports this."""

from pathlib import Path

import cv2

from mammo_infer.analysis.chooser import ModelChooser
from mammo_infer.analysis.examination import not_analysed
from mammo_infer.analysis.model import Model
from mammo_infer.domain.errors import OutOfScopeError, UsageError
from mammo_infer.domain.modality import Modality
from mammo_infer.domain.request import Request
from mammo_infer.images.files import ImageFile
from mammo_infer.modalities import MODALITIES, modality_named, tagged_modality
from mammo_infer.reports.dicom.encode import report_files
from mammo_infer.reports.dicom.source import SourceImage
from mammo_infer.service.handled import UNREPORTABLE, HandledImage


def load_models(bundles: list[str], threads: int, trusted: bool, request: Request) -> ModelChooser:
    cv2.setNumThreads(threads)
    loaded = [Model.load(bundle, threads=threads, trust_bundle=trusted) for bundle in (*MODALITIES, *bundles)]
    for named in loaded[len(MODALITIES) :]:
        named.check_sensitivity(request.sensitivity)
    by_modality = {model.modality.name: model for model in loaded}
    if any(model.masses.needs_a_box for model in by_modality.values()):
        raise UsageError("--model names a bundle that needs a box, and a PACS sends none")
    return ModelChooser(by_modality.__getitem__, threads)


def report_on(models: ModelChooser, request: Request, image: Path, excuse: str | None) -> HandledImage:
    if not (source := SourceImage.read(file := ImageFile(image), header_only=bool(excuse))):
        return UNREPORTABLE
    tagged = tagged_modality(source.facts)
    if excuse:
        examined = not_analysed(str(image), OutOfScopeError(excuse), source.facts)
    elif tagged and not (tagged.is_always_of_the_breast or source.is_breast):
        return _ignored(tagged)
    else:
        examined = models.examine(file, request)
    judged = examined.result.modality and modality_named(examined.result.modality)  # perhaps known only by its pixels
    if judged and not (judged.is_always_of_the_breast or source.facts.names_the_breast):
        return _ignored(judged)
    files, reason = tuple(report_files(source, examined)), examined.result.reason
    return HandledImage(f"{'not analysed' if files else 'ignored'}: {reason}" if reason else "analysed", files)


def _ignored(modality: Modality) -> HandledImage:
    return HandledImage(f"ignored: {modality.name} that no tag says is of the breast")
