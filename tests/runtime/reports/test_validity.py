"""Whatever the source holds, the report and the overlay are valid."""

import os
import random
import struct
import subprocess
from dataclasses import replace
from io import BytesIO

import highdicom
import numpy as np
import pydicom
import pytest
from peers import program, validation_errors
from pydicom import uid
from pydicom.sr.codedict import codes
from pydicom.tag import Tag

from mammo_infer.analysis.examination import Examination
from mammo_infer.domain.geometry import Box
from mammo_infer.domain.image import Image
from mammo_infer.domain.result import Finding, Result
from mammo_infer.images.files import ImageFile
from mammo_infer.reports.dicom.encode import report_files
from mammo_infer.reports.dicom.source import SourceImage

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

SOUND = {
    "SOPClassUID": uid.DigitalMammographyXRayImageStorageForPresentation.encode(),
    "SOPInstanceUID": b"1.2.3.3",
    "SeriesInstanceUID": b"1.2.3.2",
    "StudyInstanceUID": b"1.2.3.1",
    "Modality": b"MG",
    "BodyPartExamined": b"BREAST",
    "PatientID": b"P1",
    "PatientName": b"Doe^Jane",
    "Rows": b"\x40\0",
    "Columns": b"\x40\0",
}
TEXTS = [
    *(b"", b" ", b"A\\B", b"x" * 17, b"x" * 65, b"a\tb", b"a\r\nb", b"a\0b", b"ab\0\0", b"\x7f", b"a\x1bb", b"\x1b$B"),
    *(b"A^B^C^D^E^F", b"A=B=C=D", b"A" * 40 + b"=" + b"B" * 40, b"^", b"=", b"M\xfcller", b"\x93x\x94", b"\xff\xfe"),
    *(b"\x1b$)C\xc8\xab", b"\x1b-A\xe9", b"\x1b(Jab", b"\x1b$B\xe9\x1b(B", b"\x1b(Ba\xe9", b"a\xa0b", b"\x1b)I\xb1"),
    *(("é" * 12).encode(), ("王" * 30).encode(), "乗^亊".encode("gbk"), "A=ぼ^本ま^ま^ま".encode("iso2022_jp")),
]
DATES = [b"00000000", b"20190231", b"1951.02.03", b"09990101", b"30000101", b"2019", b"20190101-", b"20190817"]
TIMES = [b"240000", b"235960", b"12:06:21", b"120000.", b"1", b"120000.1234567", b"0900", b"120621.5", b"1200+0100"]
UIDS = [b"1.02.3", b"1.2.", b"0.0", b"9.9", b"2.999.1", b"../x", b"1." + b"2" * 70, b"1.2\\1.3", b"\xe9", b"1.2.3.1"]
NUMBERS = [b"", b"x", b"-1", b"1e300\\1e300", b"1e308\\1e308", b"1e-300\\1e-300", b"0.07\\0.07", b"nan", b"9" * 14]
CHARACTER_SETS = [
    *(
        b"",
        b"ISO_IR 6",
        b"ISO_IR 100",
        b"ISO_IR 192",
        b"ISO_IR 144",
        b"ISO_IR 13",
        b"ISO_IR 203",
        b"ISO_IR 166",
        b"GBK",
    ),
    *(b"ISO_IR 127", b"ISO_IR 109", b"ISO_IR 138", b"ISO_IR 126", b"GB18030", b"\\", b"ISO_IR 192\\ISO_IR 100"),
    *(
        b"ISO IR 100",
        b"iso_ir 100",
        b"UTF-8",
        b"UTF-16",
        b"KLINGON",
        b"\xe9",
        b"ISO_IR 100\0\0",
        b"ISO 2022 IR 100",
        b"\0\0",
    ),
    *(b"\\ISO 2022 IR 87", b"\\ISO 2022 IR 149", b"ISO 2022 IR 13\\ISO 2022 IR 87", b"ISO 2022 IR 6\\ISO 2022 IR 100"),
    *(b"ISO 2022 IR 87\\ISO 2022 IR 100", b"\\ISO 2022 IR 58", b"\\ISO 2022 IR 159", b"\\ISO 2022 IR 87\\"),
]
CHOICES = {
    **dict.fromkeys(("PatientName", "PatientID", "IssuerOfPatientID", "ReferringPhysicianName"), TEXTS),
    **dict.fromkeys(("StudyID", "AccessionNumber", "StudyDescription"), TEXTS),
    **dict.fromkeys(("StudyDate", "PatientBirthDate"), DATES * 3 + TEXTS),
    **dict.fromkeys(("SeriesInstanceUID", "SOPInstanceUID"), UIDS),
    **dict.fromkeys(("InstanceNumber", "PixelSpacing"), NUMBERS),
    "StudyTime": TIMES * 3 + TEXTS,
    "PatientSex": [b"F", b"U", b"f", b"FEMALE", b"M\\F", b"\xe9", b"0000"],
    "ImageLaterality": [b"L", b"R", b"B", b"U", b"left", b"L\\R", b"\xe9"],
    "SpecificCharacterSet": CHARACTER_SETS,
    "SOPClassUID": [
        *UIDS[:4],
        *map(str.encode, (uid.UltrasoundImageStorage, uid.UltrasoundMultiFrameImageStorage, uid.BasicTextSRStorage)),
        *map(str.encode, (uid.SecondaryCaptureImageStorage, uid.BreastTomosynthesisImageStorage, "1.2.840.113619.4.2")),
        *(b"1.2.840.10008.5.1.4.1.1.3", b"1.2.840.10008.5.1.4.1.1.6", b"1.2.840.10008.5.1.1.4"),
    ],
}
FOUND = Result(
    "a", "ok", probability=0.5, label="suspicious", findings=(Finding(Box(3, 3, 9, 9), 1, 0.5, "suspicious"),)
)


def made_from(result=FOUND, **tags):
    """The two objects' bytes. The source is written by hand, since pydicom would correct or refuse it."""
    content = bytes(128) + b"DICM\2\0\x10\0UI\x12\0" + uid.ImplicitVRLittleEndian.encode() + b"\0"
    for tag, value in sorted((Tag(keyword), value) for keyword, value in (SOUND | tags).items()):
        padded = value + b" " * (len(value) % 2)
        content += struct.pack("<HHI", tag.group, tag.element, len(padded)) + padded
    source = SourceImage.read(ImageFile(content))
    examined = Examination(result.with_facts(source.facts), Image(np.eye(64, dtype=np.uint8)) if result.label else None)
    return [file.content for file in report_files(source, examined)]


def read(**tags):
    return [pydicom.dcmread(BytesIO(each)) for each in made_from(**tags)]


def complaints(report, overlay, folder):
    (folder / "report").write_bytes(report)
    (folder / "overlay").write_bytes(overlay)
    dump = subprocess.run([program("dsrdump"), folder / "report"], capture_output=True, errors="replace", check=False)
    found = [line for line in dump.stderr.splitlines() if line.startswith(("E:", "F:")) or "violates" in line]
    return found + validation_errors(folder / "report") + validation_errors(folder / "overlay")


@pytest.mark.parametrize("seed", range(int(os.environ.get("MAMMO_SEEDS", "40"))))
def test_any_header_gives_valid_objects_in_its_study(tools, seed, tmp_path):
    chance = random.Random(seed)
    tags = {keyword: chance.choice(values) for keyword, values in CHOICES.items() if chance.random() < 0.6}
    if seed % 2:
        tags["StudyDescription"] = chance.randbytes(chance.randrange(1, 5))
    result = chance.choice([FOUND, replace(FOUND, frame=2), Result("a", "error", "damaged")])
    made = made_from(result, **tags) or made_from(**tags)  # an object that is no picture gets no "Not analysed"
    assert complaints(*made, tmp_path) == [], tags
    for each in (pydicom.dcmread(BytesIO(content)) for content in made):
        assert each.StudyInstanceUID == "1.2.3.1"
        assert "PatientID" in tags or each.PatientID == "P1"


def test_the_ge_mammogram_gives_valid_objects(tools, infer, data, tmp_path):
    infer(data / "dicom/mg_ge_sigmoid.dcm", "--sr", tmp_path)
    overlay, report = (next(tmp_path.glob(f"*.{kind}.dcm")).read_bytes() for kind in ("overlay", "report"))
    assert complaints(report, overlay, tmp_path) == []


@pytest.mark.parametrize(
    ("characters", "keyword", "stored", "expected"),
    [
        (b"", "PatientBirthDate", b"00000000", ""),
        (b"", "PatientBirthDate", b"19520229", "19520229"),
        (b"", "StudyDate", b"20190229", ""),
        (b"", "StudyTime", b"120621.000000", "120621.000000"),
        (b"", "PatientSex", b"U", ""),
        (b"", "PatientID", b"x" * 65, ""),
        (b"", "PatientID", b"A\\B", ""),
        (b"", "PatientID", b"AB\0\0", "AB"),
        (b"", "PatientID", b"\xc542", "Å42"),
        (b"KLINGON", "PatientName", b"M\xfcller", "Müller"),
        (b"ISO_IR 192", "PatientName", b"M\xfcller", ""),
        (b"UTF-16", "PatientID", b"P1", "P1"),
        (b"ISO_IR 192", "AccessionNumber", ("é" * 16).encode(), "é" * 16),
        (b"ISO_IR 13", "PatientName", b"\xb1\xb2^\xb3", "ｱｲ^ｳ"),
        (b"GBK", "PatientName", "乗^娜".encode("gbk"), "乗^娜"),
        (b"\\ISO 2022 IR 87", "PatientName", "A=ぼ^本".encode("iso2022_jp"), "A=ぼ^本"),
        (b"\\ISO 2022 IR 149", "PatientName", b"Hong=\x1b$)C\xc8\xab", "Hong=홍"),
        (b"ISO_IR 192", "PatientName", f"Wang={'王' * 30}".encode(), "Wang"),
    ],
)
def test_a_valid_value_is_kept_and_an_invalid_one_is_empty(characters, keyword, stored, expected):
    for made in read(SpecificCharacterSet=characters, **{keyword: stored}):
        assert made[keyword].value == expected


def test_a_malformed_study_uid_is_kept_and_an_images_is_replaced():
    for made in read(StudyInstanceUID=b"1.02.3", SOPInstanceUID=b"1.02.4"):
        assert (made.StudyInstanceUID, "1.02.4" in str(made)) == ("1.02.3", True)
    report, overlay = made_from(SOPInstanceUID=b"1.02.4")
    assert b"1.02.4" not in report + overlay
    assert b"own UIDs are not valid" in report


@pytest.mark.parametrize("result", [FOUND, Result("a", "error", "damaged")])
@pytest.mark.parametrize(
    ("tags", "sides"),
    [
        ({"ImageLaterality": b"L"}, [codes.SCT.Left]),
        ({"Laterality": b"R"}, [codes.SCT.Right]),
        ({"ImageLaterality": b"B"}, [codes.SCT.Bilateral]),
        ({}, []),
    ],
)
def test_each_group_states_the_side(result, tags, sides):
    content = highdicom.sr.srread(BytesIO(made_from(result, **tags)[0])).content
    groups = [*content.get_image_measurement_groups(), *content.get_planar_roi_measurement_groups()]
    assert len(groups) == 1 + len(result.findings)
    for group in groups:
        assert [(site.value, site.laterality) for site in group.finding_sites] == [(codes.SCT.Breast, s) for s in sides]
