"""A folder for each class, as in BUSI, perhaps inside a folder for each split."""

import re
from collections import defaultdict
from pathlib import Path

from mammo_export.importing.draft import DraftManifest
from mammo_export.importing.patients import PatientRule
from mammo_export.importing.scan import scan
from mammo_infer.inputs.manifest import LABELS, SPLITS

_MASK_SUFFIX = re.compile(r"_mask(_\d+)?$", re.IGNORECASE)


def import_folders(draft: DraftManifest, folder: Path, rule: PatientRule) -> None:
    images, masks = [], defaultdict(list)
    for found in scan(folder, draft):
        if _MASK_SUFFIX.search(found.path.stem):
            masks[found.path.parent, _MASK_SUFFIX.sub("", found.path.stem)].append(found.path)
        else:
            images.append(found)
    patients = rule.patients(images)
    for image in images:
        folders = [name.lower() for name in image.relative.parts[:-1]]
        split = next((name for name in folders if name in SPLITS), None)
        classes = [name for name in folders if name in LABELS or name in draft.labels]
        if len(set(classes)) > 1:
            draft.leave_out(image.path, "it lies in the folders of two classes")
            continue
        # With no known class, the outermost folder is taken for one, so that the error names it.
        [label, *_] = classes or [name for name in folders if name != split] or [""]
        for mask in masks.get((image.path.parent, image.path.stem), [None]):
            cells = {"patient": patients[image.path], "split": split, "mask": mask}
            draft.add(str(image.path), image.path, label, image.facts, **cells)
