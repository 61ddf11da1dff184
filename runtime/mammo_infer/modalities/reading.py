"""Read a picture under a modality's rules."""

from typing import TYPE_CHECKING

from mammo_infer.domain.facts import Facts
from mammo_infer.domain.image import Image
from mammo_infer.domain.modality import Modality
from mammo_infer.images.decoding import decoding
from mammo_infer.images.read import read_image
from mammo_infer.images.sources import Source
from mammo_infer.modalities import tagged_modality

if TYPE_CHECKING:
    from pydicom import Dataset


def read_as(source: Source, modality: Modality | None, threads: int = 1) -> Image:
    """Raises `OutOfScopeError` for a picture that is not of the `modality`. With None, any will do."""

    def check_header(header: "Dataset", facts: Facts) -> None:
        from mammo_infer.modalities.tags.common import check_tags

        check_tags(header, facts, modality)

    image = read_image(source, threads, check_header)
    if known := modality or tagged_modality(image.facts):
        with decoding(image.facts):
            known.check_pixels(image)
    return image


def check_untagged(image: Image, modality: Modality) -> None:
    """Apply a modality's rules to an image that names none and was read as any, without decoding it again."""
    with decoding(image.facts):
        if image.header is not None:
            modality.check_header(image.header, image.facts)
        modality.check_pixels(image)
