"""Give each patient one role, which every stage and every task obeys."""

import hashlib
import math
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field

from mammo_export.data.cases import Case, worst_label
from mammo_export.data.checksums import image_contents
from mammo_export.workspace.errors import DataError
from mammo_export.workspace.files import read_json
from mammo_export.workspace.settings import Added, StageSettings

# fit: trains networks. validation: scores searches. held-out: head, calibration and verification.
TrainingRole = Literal["fit", "validation"]
FIT, VALIDATION, HELD_OUT, TEST = "fit", "validation", "held-out", "test"
ROLES_FILE, DEALT_FILE = "patients.json", "dealt.json"
MIN_PATIENTS_PER_CLASS = 3


class Shares(StageSettings):
    test: float = Field(default=0.2, ge=0, lt=1)
    """The share of patients who are kept for `evaluate`, where the manifests have no `split` column."""
    held_out: float = Field(default=0.2, gt=0, le=1)
    """The share of the rest who fit the head and the calibration. With 1, nobody is left to train on."""
    validation: float = Field(default=0.2, ge=0, lt=1)
    """The share of the rest who score the searches, where no row is marked `validation`."""
    calibrate_on_validation: Added[bool] = False
    """Where rows are marked `validation`, hold out those patients and no others."""
    folds: Added[int] = Field(default=1, ge=1, le=20)
    """With more than one, the networks train on every patient, and are calibrated through copies that each left one
    fold out."""
    one_finder: Added[bool] = False
    """With folds, train the finder only once. The held-out patients then calibrate whole images."""

    @property
    def fold_count(self) -> int:
        """0 unless there are networks to train and folds to tell apart."""
        return self.folds if self.folds > 1 and self.held_out < 1 else 0


def known_roles(run_folder: Path | None) -> dict[str, str]:
    return read_json(run_folder / ROLES_FILE) if run_folder and (run_folder / ROLES_FILE).exists() else {}


def check_no_overlap(cases: list[Case]) -> None:
    contents = image_contents(cases)
    first_of_patient: dict[str, Case] = {}
    first_of_image: dict[str, Case] = {}
    for case in cases:
        other = first_of_image.setdefault(contents.get(case.image, case.image), case)
        if other.patient != case.patient:
            raise DataError(f"one image, or a copy of it, belongs to two patients: {other.where} and {case.where}")
        if case.split and (other := first_of_patient.setdefault(case.patient, case)).split != case.split:
            raise DataError(
                f"patient {case.patient} is in both '{other.split}' ({other.where}) and '{case.split}' "
                f"({case.where}); put all of a patient's rows on one side"
            )


def _lot(patient: str) -> float:
    """In [0, 1), from the id alone: neither more data nor another seed moves a patient into or out of the test set."""
    return int.from_bytes(hashlib.sha256(patient.encode()).digest()[:4], "big") / 2**32


def patient_labels(cases: list[Case]) -> dict[str, str]:
    worst: dict[str, str] = {}
    for case in cases:
        worst[case.patient] = worst_label([case.label, worst.get(case.patient, "normal")])
    return worst


def locked_away(cases: list[Case], share: float, earlier: dict[str, str]) -> set[str]:
    """The test patients. `earlier` holds the roles in the run that made the bundle to start from."""
    for case in cases:
        if case.split == TEST and earlier.get(case.patient, TEST) != TEST:
            raise DataError(
                f"{case.where}: the bundle to start from was trained on patient {case.patient}, who so can't be a "
                "test patient. If this is someone else with the same id, give them another"
            )
    stated = {case.patient: case.split for case in cases if case.split}
    drawn = {case.patient: TEST for case in cases if _lot(case.patient) < share}
    known = drawn | earlier | stated
    return {case.patient for case in cases if known.get(case.patient) == TEST}


def assign_roles(cases: list[Case], settings: Shares, earlier: dict[str, str] | None = None) -> dict[str, str]:
    check_no_overlap(cases)
    worst, earlier, trains = patient_labels(cases), earlier or {}, settings.held_out < 1
    roles = {case.patient: VALIDATION for case in cases if case.split == VALIDATION and trains}
    # A network that has seen a patient can't be calibrated on them, however many runs ago that was.
    seen = {patient: earlier[patient] for patient in worst if earlier.get(patient) in (FIT, VALIDATION)}
    roles |= seen
    roles |= dict.fromkeys(locked_away(cases, settings.test, earlier), TEST)
    states_validation = any(case.split == VALIDATION for case in cases)
    rng = np.random.default_rng(settings.seed)

    def draw(role: str, share: float, also_counted: Iterable[str] = ()) -> None:
        for label in ("malignant", "benign", "normal"):
            free = sorted(patient for patient in worst if patient not in roles and worst[patient] == label)
            count = round(share * (len(free) + sum(worst[patient] == label for patient in also_counted)))
            drawn = rng.permutation(free).tolist()
            if role == HELD_OUT and trains and seen:  # new patients are what there is to learn from
                before = [patient for patient in drawn if patient in earlier]
                new = [patient for patient in drawn if patient not in earlier]
                drawn = before + new[: math.ceil(len(new) / 2)]
            roles.update(dict.fromkeys(drawn[:count], role))

    if states_validation and settings.calibrate_on_validation:
        roles = {patient: HELD_OUT if role == VALIDATION else role for patient, role in roles.items()}
        if not worst.keys() - roles.keys():  # some have to set the int8 ranges
            roles = {patient: role for patient, role in roles.items() if role != HELD_OUT}
            draw(HELD_OUT, settings.held_out)
    else:
        draw(HELD_OUT, settings.held_out, seen)
    if not states_validation:
        draw(VALIDATION, settings.validation)
    roles = {patient: roles.get(patient, FIT) for patient in sorted(worst)}

    counts = Counter((role, worst[patient] == "malignant") for patient, role in roles.items())
    for role in (FIT, *[VALIDATION] * bool(settings.validation), HELD_OUT) if trains else (HELD_OUT,):
        for malignant, label in enumerate(("benign or normal", "malignant")):
            if (count := counts[role, bool(malignant)]) < MIN_PATIENTS_PER_CLASS:
                remedy = "Add patients, or change the shares in the recipe's split stage"
                if role == HELD_OUT and seen:
                    remedy = "Add patients whom the bundle to start from was not trained on"
                raise DataError(
                    f"too few patients: the {role} set would have {count} {label}, and needs "
                    f"{MIN_PATIENTS_PER_CLASS}. {remedy}"
                )
    return roles
