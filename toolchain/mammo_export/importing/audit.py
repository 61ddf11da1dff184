"""Remove from a draft what would leak across a split."""

from collections import defaultdict
from dataclasses import replace

from mammo_export.data.cases import Case
from mammo_export.data.checksums import image_contents
from mammo_export.data.roles import TEST
from mammo_export.importing.draft import DraftManifest


def remove_duplicates(draft: DraftManifest) -> None:
    """Keep one copy of each image. Patients who share one are taken for the same person."""
    contents = image_contents(draft.cases)
    copies: dict[str, dict[tuple[str, str], list[Case]]] = defaultdict(lambda: defaultdict(list))
    for case in draft.cases:
        copies[contents.get(case.image, case.image)][case.image, case.patient].append(case)
    same_as: dict[str, str] = {}

    def person(patient: str) -> str:
        return person(same_as[patient]) if patient in same_as else patient

    kept: list[Case] = []
    for group in copies.values():
        # A test set keeps its copy.
        first, *others = sorted(group.values(), key=lambda cases: cases[0].split != TEST)
        for cases in others:
            if (theirs := person(cases[0].patient)) != (ours := person(first[0].patient)):
                same_as[theirs] = ours
                draft.notes.append(("patients merged: they share an image", f"{first[0].where} and {cases[0].where}"))
        agree = all({case.label for case in cases} == {case.label for case in first} for cases in others)
        kept += first if agree else []
        for cases in others if agree else group.values():
            for case in cases:
                draft.leave_out(case.where, "a duplicate image" if agree else "duplicate images with different labels")
    draft.cases = [replace(case, patient=person(case.patient)) for case in kept]


def keep_patients_on_one_side(draft: DraftManifest) -> None:
    """A patient stays in the split that is nearest to the test set, which therefore stays whole."""
    order = [TEST, "validation", "train", None]
    splits = defaultdict(set)
    for case in draft.cases:
        splits[case.patient].add(case.split)
    side = {patient: min(found, key=order.index) for patient, found in splits.items()}
    draft.notes += [("patients who cross a split", patient) for patient, found in splits.items() if len(found) > 1]
    for case in draft.cases:
        if case.split != side[case.patient]:
            draft.leave_out(case.where, f"its patient is also in the {side[case.patient]} split")
    draft.cases = [case for case in draft.cases if case.split == side[case.patient]]
