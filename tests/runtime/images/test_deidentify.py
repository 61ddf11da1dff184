import io
import re
import subprocess

import numpy as np
import pydicom
import pytest
from dicoms import SECRETS, code, item, make_dicom
from pydicom import uid
from pydicom.datadict import DicomDictionary, dictionary_VR

from mammo_infer.domain.errors import OutOfScopeError
from mammo_infer.images.dicom.deidentify import deidentified
from mammo_infer.images.dicom.profile import Action, action_for
from mammo_infer.images.files import ImageFile
from mammo_infer.modalities.tags.verdicts import header_verdicts

PIXELS = np.eye(16, dtype=np.uint8)
SCAN = {"Modality": "US", "SOPClassUID": uid.UltrasoundImageStorage}
UNTAGGED = {"Modality": "OT", "SOPClassUID": uid.SecondaryCaptureImageStorage}


def copy_of(source, key=b"key", judge=header_verdicts):
    content = deidentified(source, key, "P1", judge)
    assert not [word for word in ("secret", *SECRETS.values()) if word.lower().encode() in content.lower()]
    return pydicom.dcmread(io.BytesIO(content))


def test_it_says_what_was_done():
    copy = copy_of(make_dicom(PIXELS, DeidentificationMethod="by Secretname"))
    assert (copy.PatientIdentityRemoved, copy.PatientID, copy.PatientName) == ("YES", "P1", "P1")
    assert "2026c" in copy.DeidentificationMethod
    assert [each.CodeValue for each in copy.DeidentificationMethodCodeSequence] == ["113100"]
    assert copy.PixelData == PIXELS.tobytes()


def test_names_go_from_places_that_older_tables_or_all_tables_miss():
    source = make_dicom(
        PIXELS,
        IconImageSequence=[item(Rows=1)],
        PaddleDescription="for Secretname",
        IssuerOfAccessionNumberSequence=[item(LocalNamespaceEntityID="Secret Hospital")],
        OperatorIdentificationSequence=[item(PersonIdentificationCodeSequence=code("SECRET7", "Secretname"))],
        CommentsOnTheScheduledProcedureStep="for Secretname",
        PatientBirthDateInAlternativeCalendar="Secret 5711",
        TextValue="Secretname",
        FillerOrderNumberProcedure="SECRET7",
        RetrieveURL="https://secret.example/7",
        MultiFrameSourceSOPInstanceUID=SECRETS["StudyInstanceUID"],
    )
    for tag, vr in ((0x00100012, "LT"), (0x60000022, "LO"), (0xEAEA0102, "LO"), (0x00091001, "LO")):
        source.add_new(tag, vr, "Secretname")
    source.add_new(0xFFFCFFFC, "OB", b"Secretname")
    assert "IconImageSequence" not in copy_of(source)


def test_uids_follow_the_key_and_references_hold():
    first = make_dicom(PIXELS)
    reference = item(ReferencedSOPClassUID=first.SOPClassUID, ReferencedSOPInstanceUID=first.SOPInstanceUID)
    second, copy = copy_of(make_dicom(PIXELS, SourceImageSequence=[reference])), copy_of(first)
    assert second.SourceImageSequence[0].ReferencedSOPInstanceUID == copy.SOPInstanceUID != first.SOPInstanceUID
    assert second.SourceImageSequence[0].ReferencedSOPClassUID == first.SOPClassUID
    assert copy.file_meta.MediaStorageSOPInstanceUID == copy.SOPInstanceUID != second.SOPInstanceUID
    assert second.StudyInstanceUID == copy.StudyInstanceUID == "2.25.268273588800443958862432657178682448524"
    assert copy_of(first, b"other").StudyInstanceUID != copy.StudyInstanceUID


@pytest.mark.parametrize(
    ("tags", "keyword", "said", "kept"),
    [
        ({}, "SeriesDescription", "L CC SPOT Secretname", "SPOT"),
        ({}, "SeriesDescription", "Secretname,C-View_Jane", "C-View"),
        ({}, "SeriesDescription", "Secretname Tomosynthesis Reconstruction", "Tomo Recon"),
        ({}, "SeriesDescription", "Secretname no implant", None),
        ({}, "PaddleDescription", "Secretname's spot paddle", "spot"),
        (SCAN, "SeriesDescription", "THYROID Secretname", "THYROID"),
        (SCAN, "StudyDescription", "Secretname breast left", "breast"),
        (SCAN, "ProtocolName", "BreastSecretname", "Breast"),
        (UNTAGGED, "StudyDescription", "Carotid of Secretname", "Carotid"),
    ],
)
def test_free_text_keeps_its_meaning_and_nothing_else(tags, keyword, said, kept):
    source = make_dicom(PIXELS, **tags, **{keyword: said})
    copy = copy_of(source)
    assert header_verdicts(copy) == header_verdicts(source)
    assert copy.get(keyword) == kept
    assert len(copy.DeidentificationMethodCodeSequence) == (2 if kept else 1)


def test_any_rule_decides_what_stays():
    source = make_dicom(PIXELS, ImageComments="Secretname\r\nphantom 7", ContrastBolusAgent="Secretol")
    copy = copy_of(source, judge=lambda header: ("phantom" in header.get("ImageComments", ""), header.Rows))
    assert (copy.ImageComments, copy.ContrastBolusAgent) == ("phantom", "ANONYMIZED")
    with pytest.raises(OutOfScopeError, match="would not be judged"):
        copy_of(source, judge=lambda header: header.PatientBirthDate)


VALUES = {
    **dict.fromkeys(("LO", "SH", "ST", "LT", "UT", "UC", "AE"), "Secret"),
    "PN": "Secretname^Jane",
    "DA": "20190817",
    "DT": "20190817",
    "TM": "0900",
    "UI": "1.2.826.0.1.20190817.77",
    "AS": "051Y",
    "UR": "https://secret.example",
}


def errors_in(path):
    said = subprocess.run(["dciodvfy", path], capture_output=True, text=True, errors="replace", check=False).stderr
    return {re.sub(r"\d+(\.\d+){2,}", "UID", line) for line in said.splitlines() if line.startswith("Error")}


@pytest.mark.parametrize("tags", [{}, SCAN, UNTAGGED])
def test_a_copy_adds_no_validator_error(tools, tmp_path, tags):
    reference = [item(ReferencedSOPClassUID=uid.UltrasoundImageStorage, ReferencedSOPInstanceUID="1.2.3.4")]
    institution = code("7", "Secret", CodingSchemeDesignator="99X")
    source = make_dicom(
        PIXELS,
        **tags,
        **dict.fromkeys(("ReferencedStudySequence", "ReferencedImageSequence", "SourceImageSequence"), reference),
        ReferencedPerformedProcedureStepSequence=reference,
        AcquisitionContextSequence=[item(ValueType="TEXT", TextValue="Secret", ConceptNameCodeSequence=institution)],
        OperatorIdentificationSequence=[item(PersonIdentificationCodeSequence=institution, InstitutionName="Secret")],
    )
    overlay = {0x10: 16, 0x11: 16, 0x40: "G", 0x50: [1, 1], 0x100: 1, 0x102: 0}
    for element, value in overlay.items():
        source.add_new(0x60000000 + element, dictionary_VR(0x60000000 + element), value)
    source.add_new(0x60003000, "OW", bytes(32))
    for tag, (vr, *_, keyword) in DicomDictionary.items():
        is_cleaned = tag >> 16 > 2 and action_for(pydicom.tag.Tag(tag), False) is not Action.KEEP
        if vr in VALUES and is_cleaned and not re.search("Species|Breed|Strain", keyword):  # those make it an animal
            source.add_new(tag, vr, VALUES[vr])
    source.save_as(tmp_path / "source.dcm", enforce_file_format=True)
    copy_of(source).save_as(tmp_path / "copy.dcm")
    assert errors_in(tmp_path / "copy.dcm") - errors_in(tmp_path / "source.dcm") == set()


def test_real_files_stay_as_valid(tools, data, tmp_path):
    for path in [*(data / "dicom").glob("[mu]*.dcm"), data / "awkward/mg_name_in_jpeg.dcm"]:
        content = deidentified(ImageFile(path).dataset(), b"key", "P1", header_verdicts)
        assert b"Erika" not in content
        (tmp_path / "copy.dcm").write_bytes(content)
        assert errors_in(tmp_path / "copy.dcm") <= errors_in(path), path.name
