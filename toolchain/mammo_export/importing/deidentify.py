"""Put copies without identifying tags, file names or patient ids in the place of a draft's images."""

import hmac
import secrets
from dataclasses import replace
from pathlib import Path

from mammo_export.data.cases import Case
from mammo_export.importing.copies import clean_copy
from mammo_export.importing.draft import DraftManifest
from mammo_export.workspace.errors import DataError
from mammo_export.workspace.progress import progress
from mammo_infer.domain.errors import InputError
from mammo_infer.images.dicom.facts import VIEW_NAMES
from mammo_infer.reports.files import replacing


def deidentify(draft: DraftManifest, folder: Path, key_file: Path) -> None:
    """Pseudonyms come from a secret key, so that a patient who is imported again later stays one patient."""
    key = _key(folder, key_file)
    folder.mkdir(exist_ok=True)

    def pseudonym(content: bytes) -> str:
        return hmac.new(key, content, "sha256").hexdigest()[:16].upper()

    patients = {case.patient: "P" + pseudonym(case.patient.encode()) for case in draft.cases}
    owners = {file: patients[case.patient] for case in draft.cases for file in case.files}
    copies, problems = {}, {}
    for file in progress(list(owners), "de-identifying"):
        try:
            suffix, content = clean_copy(file, key, owners[file])
        except InputError as error:
            problems[file] = str(error)
            continue
        copies[str(file)] = str(folder / f"{pseudonym(file.read_bytes())}{suffix}")
        with replacing(Path(copies[str(file)])) as partial:
            partial.write_bytes(content)

    def cleaned(case: Case) -> Case:
        view = case.view if case.view in VIEW_NAMES else None  # any other is a table's free text
        image, mask = copies[case.image], case.mask and copies[case.mask]
        return replace(case, patient=patients[case.patient], image=image, mask=mask, view=view)

    for file, problem in problems.items():
        draft.leave_out(file, f"it can't be de-identified: {problem}")
    # An image goes with any of its masks, or that lesion would be learnt as normal tissue.
    lost = {case.image for case in draft.cases if problems.keys() & set(case.files)}
    cases = [cleaned(case) for case in draft.cases if case.image not in lost]
    draft.cases = sorted(cases, key=lambda case: (case.patient, case.image))  # the source's order may give them away


def _key(folder: Path, key_file: Path) -> bytes:
    if not key_file.exists():
        if folder.exists() and any(folder.iterdir()):
            raise DataError(f"{folder} is not empty, and its key {key_file} is missing; name a new folder")
        with replacing(key_file) as partial:
            partial.touch(0o600)
            partial.write_text(secrets.token_hex(32))
    return key_file.read_bytes()
