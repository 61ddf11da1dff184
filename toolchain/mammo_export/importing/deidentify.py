"""Copies of a draft's images without identifying tags, file names or patient ids."""

import hmac
import io
import secrets
from dataclasses import replace
from pathlib import Path

import imagecodecs
import pydicom
from dicomanonymizer import anonymize_dataset
from pydicom.dataset import FileMetaDataset

from mammo_export.data.cases import Case
from mammo_export.workspace.errors import DataError
from mammo_export.workspace.progress import progress
from mammo_infer.domain.errors import InputError
from mammo_infer.images.decoding import decoding
from mammo_infer.images.dicom.read import transfer_syntax
from mammo_infer.images.files import ImageFile
from mammo_infer.images.read import read_image
from mammo_infer.reports.files import replacing


def deidentify(cases: list[Case], folder: Path, key_file: Path) -> list[Case]:
    """Pseudonyms come from a secret key, so that a patient who is imported again later stays one patient."""
    if not key_file.exists():
        if folder.exists() and any(folder.iterdir()):
            raise DataError(f"{folder} is not empty, and its key {key_file} is missing; name a new folder")
        with replacing(key_file) as draft:
            draft.touch(0o600)
            draft.write_text(secrets.token_hex(32))
    key = key_file.read_bytes()
    folder.mkdir(exist_ok=True)

    def pseudonym(content: bytes) -> str:
        return hmac.new(key, content, "sha256").hexdigest()[:16].upper()

    patients = {case.patient: "P" + pseudonym(case.patient.encode()) for case in cases}
    owners = {file: patients[case.patient] for case in cases for file in case.files}
    copies = {}
    for file in progress(list(owners), "de-identifying"):
        try:
            suffix, content = _clean(file, owners[file])
        except InputError as error:
            raise DataError(f"{file}: {error}") from error
        copies[str(file)] = str(folder / f"{pseudonym(file.read_bytes())}{suffix}")
        with replacing(Path(copies[str(file)])) as draft:
            draft.write_bytes(content)
    cleaned = [
        replace(case, patient=patients[case.patient], image=copies[case.image], mask=case.mask and copies[case.mask])
        for case in cases
    ]
    return sorted(cleaned, key=lambda case: (case.patient, case.image))  # the source's order may give them away


def _clean(file: Path, patient: str) -> tuple[str, bytes]:
    with decoding():
        if ImageFile(file).format() != "DICOM":
            return ".png", bytes(imagecodecs.png_encode(read_image(file).pixels))
        dataset = pydicom.dcmread(file, force=True)
        syntax = transfer_syntax(dataset)
        # The library cleans one level, and a name or a UID may lie inside any sequence.
        nested = [item for element in dataset.iterall() if element.VR == "SQ" for item in element.value]
        for each in (*nested, dataset):
            anonymize_dataset(each)
        dataset.PatientName = dataset.PatientID = patient
        dataset.PatientIdentityRemoved = "YES"
        dataset.DeidentificationMethod = "PS3.15 basic profile; pixels unchanged"
        dataset.preamble, dataset.file_meta = None, FileMetaDataset()
        dataset.file_meta.TransferSyntaxUID = syntax
        dataset.save_as(content := io.BytesIO(), enforce_file_format=True)
        return ".dcm", content.getvalue()
