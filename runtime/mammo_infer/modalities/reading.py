"""Read a picture under a modality's rules."""

from typing import TYPE_CHECKING

from mammo_infer.domain.facts import Facts
from mammo_infer.domain.image import Enough, Image, Pose, every_pixel
from mammo_infer.domain.modality import Modality
from mammo_infer.images.decoding import decoding
from mammo_infer.images.read import read_image
from mammo_infer.images.sources import Source
from mammo_infer.modalities import tagged_modality

if TYPE_CHECKING:
    from pydicom import Dataset


def read_as(source: Source, modality: Modality | None, threads: int = 1, enough: Enough = every_pixel) -> Image:
    """Raises `OutOfScopeError` for a picture that is not of the `modality`. With None, any will do."""

    def check_header(header: "Dataset", facts: Facts) -> None:
        from mammo_infer.modalities.tags.common import check_tags

        check_tags(header, facts, modality)

    image = read_image(source, threads, check_header, enough)
    return _under_its_rules(image, known) if (known := modality or tagged_modality(image.facts)) else image


def claimed_by(image: Image, modality: Modality) -> Image:
    """Apply a modality's rules to an image that names none and was read as any, without decoding it again."""
    if image.header is not None:
        with decoding(image.facts):
            modality.check_header(image.header, image.facts)
    return _under_its_rules(image, modality)


def _under_its_rules(image: Image, modality: Modality) -> Image:
    with decoding(image.facts):
        modality.check_pixels(image)
        if image.header is None:
            return image
        from mammo_infer.modalities.tags.pose import pixel_aspect

        return image.posed(modality.orient(image.header, image.facts, Pose(pixel_aspect(image.header, image.facts))))
