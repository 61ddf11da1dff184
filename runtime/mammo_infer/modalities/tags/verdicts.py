"""All that the rules make of a header, as one value to compare with another header's."""

from pydicom import Dataset

from mammo_infer.domain.errors import InputError
from mammo_infer.images.dicom.facts import read_facts
from mammo_infer.modalities import every_modality
from mammo_infer.modalities.tags.common import check_tags, is_breast_image


def header_verdicts(dataset: Dataset) -> list[object]:
    """Its facts, less the study and the patient, and its refusal by each modality that it could be offered to."""
    facts = read_facts(dataset)
    verdicts: list[object] = [facts.of_the_picture(), is_breast_image(dataset, facts)]
    for modality in (None, *every_modality()):
        try:
            check_tags(dataset, facts, modality)
            verdicts.append(None)
        except InputError as error:
            verdicts.append(str(error))
    return verdicts
