import csv
from unittest.mock import Mock

import cv2
import imagecodecs
import numpy as np
import pydicom
import pytest
from dicoms import code, item, unit_range, write_dicom
from phantoms import scan_phantom
from pydicom import uid
from pydicom.encaps import encapsulate
from pydicom.pixels import apply_color_lut

import mammo_models
from mammo_infer import Model, analyse
from mammo_infer.analysis.chooser import ModelChooser
from mammo_infer.domain.request import Request
from mammo_infer.images.dicom import read
from mammo_infer.images.read import read_image

US = {"Modality": "US", "SOPClassUID": uid.UltrasoundImageStorage}


@pytest.fixture(scope="module")
def scans():
    return Model.load("ultrasound")


def region(left, top, right, bottom, kind=1):
    corners = {"MinX0": left, "MinY0": top, "MaxX1": right, "MaxY1": bottom}
    steps = {"PhysicalUnitsXDirection": 3, "PhysicalUnitsYDirection": 3, "PhysicalDeltaX": 0.01, "PhysicalDeltaY": 0.01}
    located = {f"RegionLocation{name}": value for name, value in corners.items()}
    return item(RegionSpatialFormat=1, RegionDataType=kind, **located, **steps)


def on_a_screen(scan):
    """In colour, with a title bar, settings, a grey scale and a depth ruler."""
    screen = np.zeros((len(scan) + 130, scan.shape[1] + 190, 3), np.uint8)
    screen[:34] = 40, 70, 140
    screen[70:-60, 100:-90] = scan[..., None]
    screen[80:200, -40:-28] = np.linspace(255, 0, 120)[:, None, None]
    screen[70:-60:15, -80:-74] = 255
    for line, words in enumerate(["SECRET^JANE 19510203", "", "L12-5", "GAIN 62", "DR 70", "MI 0.9", "32 Hz"]):
        cv2.putText(screen, words, (6, 22 + 22 * line), cv2.FONT_HERSHEY_SIMPLEX, 0.45, (255, 255, 90))
    return screen


def test_the_bundle_is_small():
    assert sum(file.stat().st_size for file in mammo_models.bundles()["ultrasound"].iterdir()) <= 6 * 10**6


def test_each_file_gets_the_bundle_that_its_tags_or_pixels_call_for(infer, scan, png, tmp_path):
    cv2.imwrite(str(tmp_path / "scan.png"), scan)
    tagged = write_dicom(tmp_path / "tagged.dcm", scan, BodyPartExamined="BREAST", **US)
    captured = write_dicom(tmp_path / "sc.dcm", scan, Modality="OT", SOPClassUID=uid.SecondaryCaptureImageStorage)
    done = infer(png, tmp_path / "scan.png", captured, tagged, "--json", "--csv", tmp_path / "out.csv")
    mammogram, *others = done.results
    assert (mammogram["modality"], "probabilities" in mammogram) == ("mammogram", False)
    for result in others:
        assert (result["modality"], result["probabilities"]) == ("ultrasound", others[0]["probabilities"])
        assert sum(result["probabilities"].values()) == pytest.approx(1)
        assert result["probabilities"]["malignant"] == result["probability"]
    assert ["No tag says" in str(result.get("notes")) for result in others] == [True, True, False]
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines()))
    assert float(rows[1]["benign_probability"]) == others[0]["probabilities"]["benign"]

    neck = write_dicom(tmp_path / "neck.dcm", scan, Modality="OT", StudyDescription="US THYROID")
    assert "THYROID" in infer(neck, "--json").results[0]["reason"]
    forced = infer(png, tmp_path / "scan.png", "--json", "--modality", "ultrasound").results
    assert [result["status"] for result in forced] == ["refused", "ok"]
    assert "reads mammograms" in infer(tagged, "--json", "--modality", "mammogram").results[0]["reason"]
    assert infer(tagged, "--modality", "mammogram", "--model", "ultrasound").returncode == 2


def test_a_tagged_scan_loads_one_bundle_and_an_untagged_one_is_decoded_once(scans, scan, tmp_path, monkeypatch):
    models = ModelChooser(load := Mock(wraps=Model.load), threads=1)
    tagged = models.examine(write_dicom(tmp_path / "tagged.dcm", scan, **US), Request()).result
    load.assert_called_once_with("ultrasound")
    monkeypatch.setattr(read, "stored_values", decode := Mock(wraps=read.stored_values))
    untagged = models.examine(write_dicom(tmp_path / "untagged.dcm", scan, Modality="OT"), Request()).result
    assert (untagged.model, untagged.probabilities, decode.call_count) == (scans.name, tagged.probabilities, 1)


@pytest.mark.parametrize(
    ("tags", "reason"),
    [
        ({"BodyPartExamined": "THYROID"}, "THYROID"),
        ({"BodyPartExamined": "AXILLA", "StudyDescription": "US BREAST"}, "AXILLA"),
        ({"AnatomicRegionSequence": code("10200004", "Liver")}, "LIVER"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "OBSTETRICAL"]}, "OBSTETRICAL"),
        ({"StudyDescription": "US carotid duplex"}, "CAROTID"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "BREAST", "0011"]}, "Doppler"),
        ({"SequenceOfUltrasoundRegions": [region(0, 0, 299, 219), region(50, 50, 99, 99, 2)]}, "Doppler"),
        ({"SequenceOfUltrasoundRegions": [region(0, 0, 149, 219), region(150, 0, 299, 219)]}, "split screen"),
        ({"StudyDescription": "US BREAST AND THYROID", "SeriesDescription": "THYROID"}, "THYROID"),
        ({"StudyDescription": "Duplex internal mammary artery"}, "ARTERY"),
        ({"Modality": "MG"}, "X-ray"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "SMALL PARTS", "0001"]}, None),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "ABDOMINAL"], "BodyPartExamined": "BREAST"}, None),
        ({"BodyPartExamined": "CHEST", "StudyDescription": "Ecografia mamaria"}, None),
        ({"SequenceOfUltrasoundRegions": [region(84, 31, 595, 414)]}, None),
    ],
)
def test_what_the_tags_say(scans, scan, tmp_path, tags, reason):
    result = scans.predict(write_dicom(tmp_path / "a.dcm", scan, **US | tags))
    assert reason in result.reason if reason else result.status == "ok"


def test_the_screen_around_a_scan_and_its_tint_change_little(scans, scan, tmp_path):
    plain = scans.predict(write_dicom(tmp_path / "plain.dcm", scan, **US))
    regions = [region(100, 70, 399, 289)]
    cv2.imwrite(str(tmp_path / "screen.png"), on_a_screen(scan))
    tagged = scans.predict(
        write_dicom(tmp_path / "a.dcm", on_a_screen(scan), SequenceOfUltrasoundRegions=regions, **US)
    )
    for result in (tagged, scans.predict(tmp_path / "screen.png")):
        assert result.probability == pytest.approx(plain.probability, abs=0.2)
        assert result.findings[0].box.centre == pytest.approx(np.add(plain.findings[0].box.centre, (100, 70)), abs=5)
    assert tagged.findings[0].size_mm == pytest.approx(np.multiply(tagged.findings[0].box[2:], 0.1))
    sepia = write_dicom(tmp_path / "sepia.dcm", (scan[..., None] * (1, 0.78, 0.5)).astype(np.uint8), **US)
    assert scans.predict(sepia).probability == pytest.approx(plain.probability, abs=0.1)


def test_flow_and_split_screens_are_refused_by_their_pixels_and_coloured_calipers_are_not(scans, scan, tmp_path):
    def reason(pixels):
        cv2.imwrite(str(tmp_path / "a.png"), pixels)
        return scans.predict(tmp_path / "a.png").reason

    colour = cv2.cvtColor(scan, cv2.COLOR_GRAY2BGR)
    assert reason(cv2.drawMarker(colour, (90, 80), (0, 255, 255), thickness=2)) is None
    assert "Doppler" in reason(cv2.circle(colour, (150, 100), 12, (0, 0, 220), cv2.FILLED))
    other = scan_phantom(np.random.default_rng(5), "benign")[0] // 2
    for gap in (0, 6):
        assert "split screen" in reason(np.hstack([scan[:, 60:220], np.zeros((220, gap), np.uint8), other[:, 60:220]]))


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.JPEGLSLossless])
def test_a_cine_loop_takes_its_most_suspicious_frame(scans, scan, tmp_path, syntax):
    frames = [scan_phantom(np.random.default_rng(1), "normal")[0]] * 46
    frames[29:32] = [scan] * 3
    encoded = encapsulate([bytes(imagecodecs.jpegls_encode(each)) for each in frames])
    content = encoded if syntax.is_compressed else np.array(frames).tobytes()
    loop = write_dicom(tmp_path / "loop.dcm", scan, syntax, NumberOfFrames=46, PixelData=content, **US)
    result, still = scans.predict(loop), scans.predict(write_dicom(tmp_path / "still.dcm", scan, **US))
    assert (result.frame, result.probabilities, result.findings) == (31, still.probabilities, still.findings)
    assert "most suspicious of 16" in result.notes[-1]
    assert "one frame" in scans.predict(loop, (10, 10, 50, 50)).reason


def test_real_files_of_other_organs_are_refused_and_decode_to_the_right_picture(infer, data):
    paths = sorted((data / "dicom").glob("us_*.dcm"))
    assert [result["status"] for result in infer(*paths, "--json").results] == ["refused"] * 6
    for path in paths:
        dataset = pydicom.dcmread(path)
        image, wanted = read_image(path), dataset.pixel_array
        if dataset.PhotometricInterpretation == "PALETTE COLOR":
            wanted = apply_color_lut(wanted, dataset)
        for number, frame in (image.frames or {None: image}).items():
            got = frame.pixels if frame.colours is None else frame.colours
            assert np.abs(unit_range(got) - unit_range(wanted[number - 1] if number else wanted)).mean() < 0.004, path


def test_real_pictures_go_to_the_right_bundle(infer, data, tmp_path):
    for folder, modality in (("busi", "ultrasound"), ("bus-uclm", "ultrasound"), ("cdd-cesm", "mammogram")):
        paths = sorted((data / folder / "images").rglob("*.jpg"))
        results = infer(*paths[:: len(paths) // 20], "--json").results
        assert {result.get("modality") for result in results} == {modality}


def test_real_split_screens_are_refused(scans, data):
    rows = csv.DictReader((data / "bus-uclm/images.csv").read_text().splitlines())
    reasons = [scans.predict(data / "bus-uclm" / row["image"]).reason for row in rows if row["combined"] == "True"]
    assert sum("split screen" in str(reason) for reason in reasons) >= 3  # the other three show one scan


def test_other_organs_are_refused_by_their_pixels_alone(data):
    paths = sorted((data / "other-organs/images").iterdir())[::4]
    assert np.mean([analyse(path).status == "refused" for path in paths]) > 0.95
    for name in ("us_cine_jpeg", "us_ge_ybr", "us_jpegls"):  # a heart, an aorta and a pancreas: kinds that it never saw
        assert "organ" in analyse(read_image(data / f"dicom/{name}.dcm").pixels).reason
