"""The pictures that `--negatives` names."""

from pathlib import Path

from mammo_export.data.cases import Case
from mammo_export.data.roles import TEST
from mammo_export.workspace.errors import DataError
from mammo_infer.domain.descriptors import NO_DESCRIPTORS
from mammo_infer.domain.request import Request
from mammo_infer.inputs.items import InputItem, collect_items
from mammo_infer.inputs.manifest import SPLITS


def read_negatives(sources: list[Path]) -> list[Case]:
    """Of folders or manifests, which need no labels. Rows marked `test` are left out, so that they can measure."""
    cases = []
    for source in sources:
        items = [item for item in collect_items([source], Request())[0] if not _is_for_testing(item)]
        if broken := next((item for item in items if item.problem), None):
            raise DataError(f"{broken.path}: {broken.problem}")
        images = dict.fromkeys(str(item.path.resolve()) for item in items)
        cases += [
            Case(f"{source}, row {number}", image, "", "normal", None, None, NO_DESCRIPTORS, None)
            for number, image in enumerate(images, 1)
        ]
    return cases


def _is_for_testing(item: InputItem) -> bool:
    return SPLITS.get((item.columns or {}).get("split", "").lower()) == TEST
