"""The first stage. Test patients go no further than this one."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from mammo_export.data.cases import Case, load_cases, save_cases, write_manifest
from mammo_export.data.checksums import remembered_checksums
from mammo_export.data.folds import patient_folds
from mammo_export.data.roles import (
    DEALT_FILE,
    FIT,
    HELD_OUT,
    ROLES_FILE,
    TEST,
    VALIDATION,
    Shares,
    assign_roles,
    known_roles,
    patient_labels,
)
from mammo_export.data.split_folder import CHECKSUMS_FILE, split_digest
from mammo_export.runner.recipe import Recipe
from mammo_export.runner.stage import Stage
from mammo_export.stages.folding import with_folds
from mammo_export.workspace.contents import PUBLISH, Base, Rows, Split
from mammo_export.workspace.errors import DataError, RecipeError
from mammo_export.workspace.files import read_json, write_json
from mammo_export.workspace.progress import say

_ASSIGNED_FILE = "assigned.json"


class SplitPatients(Stage[Shares]):
    """Gives each patient a role, and publishes `patients.json` and `test.csv`."""

    kind, makes, revision = "split", Split, 1

    def run(self, out: Path, data: Rows, base: Base | None = None) -> str:
        cases, earlier = load_cases(data), known_roles(base)
        roles = assign_roles(cases, self.settings, earlier)
        write_json(out / _ASSIGNED_FILE, roles)
        training = self._write_rows(out, cases)
        checksums = remembered_checksums(training, out.parent)
        write_json(out / CHECKSUMS_FILE, [checksums[str(file)] for case in training for file in case.files])
        if self.settings.fold_count:
            write_json(out / DEALT_FILE, _deal(training, earlier, self.settings.fold_count, self.settings.seed))
            roles = {patient: FIT if role == HELD_OUT else role for patient, role in roles.items()}
        write_json(out / PUBLISH / ROLES_FILE, earlier | roles)
        say("  patients: " + ", ".join(f"{count} {role}" for role, count in Counter(roles.values()).items()))
        return split_digest(out)

    def relocate(self, out: Path, inputs: dict[str, Path]) -> None:
        self._write_rows(out, load_cases(inputs["data"]))

    def _write_rows(self, out: Path, cases: list[Case]) -> list[Case]:
        """Returns those that later stages get."""
        roles = read_json(out / _ASSIGNED_FILE)
        cases = [replace(case, split=roles[case.patient]) for case in cases]
        used = (FIT, VALIDATION, HELD_OUT) if self.settings.held_out < 1 else (HELD_OUT,)
        save_cases(out, training := [case for case in cases if case.split in used])
        (out / PUBLISH).mkdir(exist_ok=True)
        write_manifest(out / PUBLISH / "test.csv", [case for case in cases if case.split == TEST])
        return training

    def check(self, recipe: Recipe) -> None:
        if self.settings.held_out == 1 and any(stage.trains for stage in recipe.stages):
            raise RecipeError("`held_out` must be less than 1, or no patient is left to train on")
        if not self.settings.validation and any(stage.trains for stage in recipe.stages):
            raise RecipeError("`validation` must be more than 0, or no patient is left to score the training")

    def expand(self, recipe: Recipe) -> Recipe:
        return with_folds(recipe, self) if self.settings.fold_count else recipe


def _deal(cases: list[Case], earlier: dict[str, str], count: int, seed: int) -> list[list[str]]:
    """Each fold's patients. Those whom the bundle to start from has seen are in none."""
    worst = patient_labels([case for case in cases if earlier.get(case.patient) not in (FIT, VALIDATION)])
    patients, has_cancer = np.array(list(worst)), np.array([label == "malignant" for label in worst.values()])
    if (fewest := min(has_cancer.sum(), (~has_cancer).sum())) < count:
        raise DataError(f"{count} folds need {count} patients with cancer and {count} without, not {fewest}")
    return [sorted(patients[fold].tolist()) for _, fold in patient_folds(patients, has_cancer, seed, count)]
