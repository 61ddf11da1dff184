"""Tag values in one plain form, whether a tag is absent, empty, single or multiple."""

import math

from pydicom import Dataset
from pydicom.multival import MultiValue


def words(dataset: Dataset, keyword: str) -> list[str]:
    value = dataset.get(keyword)
    values = value if isinstance(value, MultiValue) else [] if value is None else [value]
    return [str(each).strip().upper() for each in values]


def text(dataset: Dataset, keyword: str) -> str:
    return " ".join(words(dataset, keyword))


def numbers(dataset: Dataset, keyword: str) -> list[float]:
    """Empty unless all of the values are numbers. Some writers follow their locale, with a decimal comma."""
    try:
        values = [float(word.replace(",", ".")) for word in words(dataset, keyword)]
    except ValueError:
        return []
    return values if all(map(math.isfinite, values)) else []


def positive_numbers(dataset: Dataset, keyword: str) -> list[float]:
    values = numbers(dataset, keyword)
    return values if all(value > 0 for value in values) else []


def items(dataset: Dataset, keyword: str) -> list[Dataset]:
    return [item for item in dataset.get(keyword) or () if isinstance(item, Dataset)]


def first_item(dataset: Dataset, keyword: str) -> Dataset:
    """A sequence's first item, or an empty one."""
    return next(iter(items(dataset, keyword)), Dataset())


def functional_group(dataset: Dataset, keyword: str) -> Dataset:
    """Enhanced objects, in which some units store a synthesized 2D image, nest their tags (PS3.3 C.7.6.16)."""
    shared, own = (first_item(dataset, f"{scope}FunctionalGroupsSequence") for scope in ("Shared", "PerFrame"))
    return first_item(shared, keyword) or first_item(own, keyword)


def image_type(dataset: Dataset) -> list[str]:
    """Its values, and those that an enhanced object gives for its frame."""
    return words(dataset, "ImageType") + words(functional_group(dataset, "XRay3DFrameTypeSequence"), "FrameType")


def frame_count(dataset: Dataset) -> int:
    return max(int(next(iter(positive_numbers(dataset, "NumberOfFrames")), 1)), 1)
