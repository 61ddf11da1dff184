import subprocess
from pathlib import Path

import highdicom
import pydicom
import pytest
from dicoms import write_study_image
from peers import validation_errors
from pydicom import uid
from pydicom.sr.codedict import codes
from pydicom.sr.coding import Code

from mammo_infer.images.files import ImageFile
from mammo_infer.modalities import every_modality
from mammo_infer.reports.dicom import structured
from mammo_infer.reports.dicom.source import SourceImage

NAMES = {
    "ISO_IR 100": "Müller^Zoë",
    "ISO_IR 144": "Иванова^Анна",
    "ISO_IR 192": "Wang^Fang=王^芳",
    "GB18030": "Li^Na=李^娜",
    "\\ISO 2022 IR 87": "Yamada^Hanako=山田^花子",
}


def words_in(report):
    return " ".join(each.value for each in report.iterall() if each.keyword == "TextValue")


@pytest.fixture(scope="module")
def written(infer, breast, samples, scan, tmp_path_factory):
    """Each source, its result, its report's path and its overlay's."""
    folder = tmp_path_factory.mktemp("reports")
    sources = {
        "found": write_study_image(folder / "found.dcm", breast, ImagerPixelSpacing=[0.2, 0.2], ImageLaterality="L"),
        "real": samples[0],
        "raw": write_study_image(folder / "raw.dcm", breast, PresentationIntentType="FOR PROCESSING"),
        "cut": write_study_image(folder / "cut.dcm", breast),
        "knee": write_study_image(
            folder / "knee.dcm",
            breast,
            Modality="DX",
            BodyPartExamined="KNEE",
            SOPClassUID=uid.ComputedRadiographyImageStorage,
        ),
        "loop": write_study_image(
            folder / "loop.dcm",
            scan,
            Modality="US",
            SOPClassUID=uid.UltrasoundMultiFrameImageStorage,
            NumberOfFrames=2,
            PixelData=2 * scan.tobytes(),
        ),
        "retired": write_study_image(folder / "old.dcm", scan, Modality="US", SOPClassUID="1.2.840.10008.5.1.4.1.1.6"),
        "volume": write_study_image(
            folder / "3d.dcm", scan, Modality="US", SOPClassUID=uid.EnhancedUSVolumeStorage, BodyPartExamined="BREAST"
        ),
        "blank": write_study_image(
            folder / "blank.dcm", 0 * breast, Modality="CR", SOPClassUID="1.2.3", StudyDescription="SCREENING MAMMOGRAM"
        ),
        "header": write_study_image(folder / "header.dcm", breast),
        "latin": write_study_image(
            folder / "latin.dcm", breast, SpecificCharacterSet="ISO_IR 192", PatientName=b"M\xfcller"
        ),
        "odd": write_study_image(
            folder / "odd.dcm",
            breast,
            PatientSex="U",
            PatientBirthDate="3.2.1951",
            PatientName=None,
            InstanceNumber=None,
        ),
        **{
            name: write_study_image(
                folder / f"{number}.dcm", breast, SpecificCharacterSet=characters.split("\\"), PatientName=name
            )
            for number, (characters, name) in enumerate(NAMES.items())
        },
    }
    sources["cut"].write_bytes(sources["cut"].read_bytes()[:5000])
    content = sources["header"].read_bytes()
    sources["header"].write_bytes(content[: content.index(b"\xe0\x7f\x10\x00") + 10])
    results = infer(*sources.values(), "--json", "--sr", folder / "out").results
    overlays = {
        pydicom.dcmread(path).SourceImageSequence[0].ReferencedSOPInstanceUID: path
        for path in folder.glob("out/*.overlay.dcm")
    }
    headers = [SourceImage.read(ImageFile(path)).header for path in sources.values()]
    return {
        name: (header, result, result.get("sr"), overlays.get(header.SOPInstanceUID))
        for name, header, result in zip(sources, headers, results, strict=True)
    }


def test_the_report_holds_what_the_json_does(written):
    source, result, path, _ = written["found"]
    report = highdicom.sr.srread(path)
    groups = report.content.get_planar_roi_measurement_groups()
    assert len(groups) == len(result["findings"]) > 0
    for group, finding in zip(groups, result["findings"], strict=True):
        x, y, width, height = finding["box"]
        assert group.roi.value[[0, 2]].tolist() == [[x, y], [x + width, y + height]]
        values = [each.value for each in group.get_measurements()]
        assert values == pytest.approx([*finding["size_mm"], 100 * finding["probability"], 100 * finding["score"]])
    assert report.ContentTemplateSequence[0].TemplateIdentifier == "1500"
    assert [each[2] for each in report.get_evidence()] == [source.SOPInstanceUID]
    assert all(words in words_in(report) for words in (result["model"]["version"], "Research software", "estimated"))


def test_both_objects_join_the_study_with_the_patients_name_as_it_was(written):
    for name in NAMES.values():
        source, _, *paths = written[name]
        made = list(map(pydicom.dcmread, paths))
        assert len({each.SeriesInstanceUID for each in (source, *made)}) == 3
        for each in made:
            assert (each.PatientName, each.SpecificCharacterSet) == (name, source.SpecificCharacterSet)
            assert (each.StudyInstanceUID, each.PatientID) == (source.StudyInstanceUID, source.PatientID)
            assert each.ContentQualification == "RESEARCH"


def test_a_breast_that_was_not_analysed_is_reported_and_a_knee_is_not(written):
    for name in ("raw", "cut", "volume", "blank", "header"):
        _, result, report, overlay = written[name]
        assert f"Not analysed: {result['reason']}" in words_in(pydicom.dcmread(report))
        assert pydicom.dcmread(overlay).pixel_array.any()
    assert written["knee"][2:] == (None, None)


def test_invalid_values_are_left_empty_and_a_retired_class_is_kept(written):
    assert pydicom.dcmread(written["odd"][3]).PatientSex == ""
    assert pydicom.dcmread(written["latin"][3]).PatientName == ""
    [(*_, sop_class)] = highdicom.sr.srread(written["retired"][2]).get_evidence()
    assert sop_class == "1.2.840.10008.5.1.4.1.1.6"


def test_the_validators_find_nothing(tools, written):
    for name, (_, _, report, overlay) in written.items():
        if name != "knee":
            assert validation_errors(report) == validation_errors(overlay) == [], name
    for name in ("found", "raw", "loop"):
        done = subprocess.run(["dsrdump", written[name][2]], capture_output=True, text=True, check=True)
        assert "Imaging Measurement Report" in done.stdout
        assert "E:" not in done.stderr


def test_the_label_is_reported_a_repeat_has_the_same_uids_and_output_is_never_input(
    infer, model, breasts, png, tmp_path
):
    images = (write_study_image(tmp_path / "a.dcm", each) for each in breasts)
    image = next(each for each in images if model.predict(each).label != "suspicious")
    first, of_png = infer(image, png, "--json", "--sr", tmp_path, "--min-score", 1).results
    assert model.predict(image).label.capitalize() in words_in(pydicom.dcmread(first["sr"]))
    assert "No DICOM report" in of_png["notes"][0]
    assert infer(tmp_path, "--json", "--sr", tmp_path, "--min-score", 1).results == [first]
    corrected = pydicom.dcmread(image)
    corrected.PatientID = "OTHER"
    corrected.save_as(image)
    assert (
        Path(infer(image, "--json", "--sr", tmp_path / "b", "--min-score", 1).results[0]["sr"]).name not in first["sr"]
    )
    [overlay] = tmp_path.glob("*.overlay.dcm")
    [again] = infer(overlay, "--json", "--sr", tmp_path).results
    assert ("own overlay" in again["reason"], "sr" in again) == (True, False)


def test_the_codes_are_the_standards():
    own = [each for each in vars(structured).values() if isinstance(each, Code) and each.scheme_designator != "UCUM"]
    concepts = [each for modality in every_modality() for each in (modality.procedure, modality.mass)]
    for code in [*own, *(Code(each.value, "SCT", each.meaning) for each in concepts)]:
        scheme = getattr(codes, code.scheme_designator)
        assert any(getattr(scheme, name) == code for name in scheme.dir(*code.meaning.replace(";", "").split()[:1])), (
            code
        )
