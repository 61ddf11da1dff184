"""The areas of an ultrasound screen that its tags describe (PS3.3 C.8.5.5)."""

from pydicom import Dataset

from mammo_infer.domain.geometry import Box
from mammo_infer.images.dicom.tags import numbers

_SPATIAL_2D, _TISSUE, _CENTIMETRES = 1, 1, 3
_CORNERS = ("MinX0", "MinY0", "MaxX1", "MaxY1")


def regions(dataset: Dataset) -> list[Dataset]:
    return list(dataset.get("SequenceOfUltrasoundRegions") or [])


def tissue_regions(dataset: Dataset) -> dict[Box, Dataset]:
    """Those that fit the picture. One that was shrunk after the scan keeps its old regions, which then don't."""
    found, frame = {}, Box(0, 0, dataset.get("Columns") or 0, dataset.get("Rows") or 0)
    for region in regions(dataset):
        corners = [value for corner in _CORNERS for value in numbers(region, f"RegionLocation{corner}")]
        if (region.get("RegionSpatialFormat"), region.get("RegionDataType"), len(corners)) == (_SPATIAL_2D, _TISSUE, 4):
            left, top, right, bottom = corners
            if 0 <= left < right <= frame.width and 0 <= top < bottom <= frame.height:
                found[Box(left, top, right - left + 1, bottom - top + 1).intersection(frame).rounded()] = region
    return found


def scan_region(dataset: Dataset) -> Box | None:
    return max(tissue_regions(dataset), key=lambda box: box.area, default=None)


def region_spacing(dataset: Dataset) -> tuple[float, float] | None:
    """In millimetres, across and down."""
    if not (box := scan_region(dataset)):
        return None
    region = tissue_regions(dataset)[box]
    steps = [
        10 * abs(step)
        for axis in "XY"
        for step in numbers(region, f"PhysicalDelta{axis}")
        if step and region.get(f"PhysicalUnits{axis}Direction") == _CENTIMETRES
    ]
    return (steps[0], steps[1]) if len(steps) == 2 else None
