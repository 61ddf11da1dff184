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


def positive_numbers(dataset: Dataset, keyword: str) -> list[float]:
    """Empty unless all of the values are positive numbers."""
    try:
        numbers = [float(word) for word in words(dataset, keyword)]
    except ValueError:
        return []
    return numbers if all(0 < number < math.inf for number in numbers) else []


def first_item(dataset: Dataset, keyword: str) -> Dataset:
    """A sequence's first item, or an empty one."""
    items = dataset.get(keyword)
    return items[0] if items and isinstance(items[0], Dataset) else Dataset()


def functional_group(dataset: Dataset, keyword: str) -> Dataset:
    """Enhanced objects, in which some units store a synthesized 2D image, nest their tags (PS3.3 C.7.6.16)."""
    shared, own = (first_item(dataset, f"{scope}FunctionalGroupsSequence") for scope in ("Shared", "PerFrame"))
    return first_item(shared, keyword) or first_item(own, keyword)
