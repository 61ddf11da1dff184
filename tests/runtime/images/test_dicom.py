import numpy as np
import pydicom
import pytest
from dicoms import ENCODERS, LOSSLESS, code, item, jpeg2000, make_dicom, read_mammogram, unit_range, write_dicom
from pydicom import uid
from pydicom.pixels import apply_modality_lut, apply_voi_lut

from mammo_infer.domain.errors import OutOfScopeError, UnreadableError
from mammo_infer.images.dicom.file import read_header
from mammo_infer.images.files import ImageFile

RAMP = (np.arange(63 * 65).reshape(63, 65) * 7 % 4096).astype(np.uint16)
RAMP8 = (RAMP >> 4).astype(np.uint8)


@pytest.fixture
def read(tmp_path):
    return lambda pixels=RAMP, *arguments, **tags: read_mammogram(
        write_dicom(tmp_path / "x.dcm", pixels, *arguments, **tags)
    )


def assert_shows(image, expected, tolerance=1e-4):
    np.testing.assert_allclose(unit_range(image.pixels), unit_range(expected), atol=tolerance)


def window(values, centre, width):
    return ((values - (centre - 0.5)) / (width - 1) + 0.5).clip(0, 1)


@pytest.mark.parametrize("syntax", LOSSLESS, ids=lambda syntax: syntax.keyword)
@pytest.mark.parametrize(
    ("pixels", "bits"), [(RAMP, 12), (RAMP * 16, 16), (RAMP8, 8)], ids=["12", "16", "8-odd-length"]
)
def test_lossless_encodings(read, syntax, pixels, bits):
    assert_shows(read(pixels, syntax, bits), pixels)


@pytest.mark.parametrize(("syntax", "shift"), [(uid.JPEGBaseline8Bit, 4), (uid.JPEGExtended12Bit, 0)])
def test_lossy_jpeg(read, breast, syntax, shift):
    pixels = (breast >> shift).astype(np.uint8 if shift else np.uint16)
    assert np.abs(unit_range(read(pixels, syntax, 12 - shift).pixels) - unit_range(pixels)).mean() < 0.01


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.RLELossless, uid.JPEG2000Lossless])
def test_signed_pixels(read, syntax):
    assert_shows(read(RAMP.astype(np.int16) - 2048, syntax, 12), RAMP)


def test_signed_pixels_in_an_unsigned_codestream(read):
    twos_complement = (RAMP.astype(np.int16) - 2048).view(np.uint16) & 0xFFF
    assert_shows(read(twos_complement, uid.JPEGLosslessSV1, 12, PixelRepresentation=1), RAMP)


BIT_LAYOUTS = [uid.ExplicitVRLittleEndian, uid.ExplicitVRBigEndian, uid.RLELossless, uid.JPEGLosslessSV1]


@pytest.mark.parametrize("syntax", BIT_LAYOUTS)
@pytest.mark.parametrize("bit", [12, 15])
def test_overlay_bits_above_the_stored_ones_are_dropped(read, breast, syntax, bit):
    pixels = breast[::4, ::4]
    marked = pixels.copy()
    marked[20:40, 10:90:3] |= 1 << bit
    assert_shows(read(marked, syntax, 16, BitsStored=12, HighBit=11), pixels)


@pytest.mark.parametrize("syntax", [*BIT_LAYOUTS, uid.JPEG2000Lossless])
@pytest.mark.parametrize(
    ("used", "stated", "high_bit"), [(12, 16, 15), (16, 12, 11), (14, 12, 11), (16, 12, 15), (12, 12, 15)]
)
def test_bits_stored_differs_from_the_pixels(read, breast, syntax, used, stated, high_bit):
    pixels = breast[300:500, ::2]
    assert_shows(read(pixels << used - 12, syntax, used, BitsStored=stated, HighBit=high_bit), pixels)


def test_tags_with_an_obvious_value_may_be_missing(read):
    assert_shows(read(SamplesPerPixel=None, PixelRepresentation=None, BitsStored=None, HighBit=None), RAMP)


def test_jp2_wrapper(read):
    assert_shows(read(RAMP, uid.JPEG2000Lossless, 12, jpeg2000(RAMP, 12, "JP2")), RAMP)


@pytest.mark.parametrize("padding", [b"\x00", b"\x00\x00", b"\xff", bytes(4096)], ids=len)
def test_pad_bytes_after_the_codestream(read, padding):
    assert_shows(read(RAMP, uid.JPEGLosslessSV1, 12, ENCODERS[uid.JPEGLosslessSV1](RAMP, 12) + padding), RAMP)


@pytest.mark.parametrize(
    "syntax", [uid.ExplicitVRLittleEndian, uid.RLELossless, uid.JPEG2000Lossless, uid.JPEGLSLossless]
)
def test_grey_saved_as_rgb(read, syntax):
    assert_shows(read(np.dstack([RAMP8] * 3), syntax), RAMP8)


def test_planar_ybr_and_palette_become_grey(read):
    planes = np.stack([RAMP8] * 3).reshape(*RAMP8.shape, 3)
    assert_shows(read(planes, PlanarConfiguration=1), RAMP8)
    neutral = np.full_like(RAMP8, 128)
    for syntax in (uid.ExplicitVRLittleEndian, uid.JPEGLSLossless):
        assert_shows(read(np.dstack([RAMP8, neutral, neutral]), syntax, PhotometricInterpretation="YBR_FULL"), RAMP8)
    palette = {}
    for colour in ("Red", "Green", "Blue"):
        palette[f"{colour}PaletteColorLookupTableDescriptor"] = [256, 0, 16]
        palette[f"{colour}PaletteColorLookupTableData"] = (np.arange(256, dtype="<u2")[::-1] * 257).tobytes()
    assert_shows(read(RAMP8, PhotometricInterpretation="PALETTE COLOR", **palette), 255 - RAMP8)


@pytest.mark.parametrize("syntax", [uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian, uid.ExplicitVRBigEndian])
def test_no_preamble_file_meta_or_extension(tmp_path, syntax):
    dataset = make_dicom(RAMP, syntax)
    del dataset.file_meta
    pydicom.dcmwrite(
        tmp_path / "IM0001", dataset, implicit_vr=syntax.is_implicit_VR, little_endian=syntax.is_little_endian
    )
    assert_shows(read_mammogram(tmp_path / "IM0001"), RAMP)


def test_file_meta_without_a_preamble(tmp_path):
    path = write_dicom(tmp_path / "x", RAMP, uid.JPEGLSLossless)
    path.write_bytes(path.read_bytes()[132:])
    assert_shows(read_mammogram(path), RAMP)


@pytest.mark.parametrize(
    ("photometric", "shape"), [("MONOCHROME1", None), ("MONOCHROME1", "INVERSE"), ("MONOCHROME2", "INVERSE")]
)
def test_one_inversion_after_the_window(read, photometric, shape):
    image = read(PhotometricInterpretation=photometric, PresentationLUTShape=shape, WindowCenter=2400, WindowWidth=2800)
    assert_shows(image, -window(RAMP, 2400, 2800))


def test_only_the_first_window_applies_after_the_rescale(read):
    image = read(RescaleSlope=2, RescaleIntercept=-500, WindowCenter=[4000, 3500], WindowWidth=[6000, 7000])
    assert_shows(image, window(2.0 * RAMP - 500, 4000, 6000))


def test_sigmoid(read):
    image = read(WindowCenter=2400, WindowWidth=1900, VOILUTFunction="SIGMOID")
    assert_shows(image, 1 / (1 + np.exp(-4 * (RAMP - 2400.0) / 1900)))


@pytest.mark.parametrize("syntax", [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian])
def test_a_voi_table_replaces_the_window(read, syntax):
    table = (np.linspace(0, 1, 2800) ** 2 * 4095).astype("<u2")
    entry = item()
    entry.add_new("LUTDescriptor", "US", [2800, 1000, 12])
    entry.add_new("LUTData", "OW", table.tobytes())
    image = read(RAMP, syntax, VOILUTSequence=[entry], WindowCenter=2048, WindowWidth=4096, RescaleSlope=1)
    assert_shows(image, table[(RAMP.astype(int) - 1000).clip(0, 2799)])


@pytest.mark.parametrize("sequence", ["ModalityLUTSequence", "VOILUTSequence"])
@pytest.mark.parametrize(("bits", "dtype"), [(12, "<u2"), (8, "<u2"), (8, "u1")])
def test_tables_of_any_depth(read, sequence, bits, dtype):
    table = (np.linspace(0, 1, 4096) ** 2 * (2**bits - 1)).astype(dtype)
    entry = item()
    entry.add_new("LUTDescriptor", "US", [4096, 0, bits])
    entry.add_new("LUTData", "OW", table.tobytes())
    assert_shows(read(**{sequence: [entry]}), table[RAMP])


@pytest.mark.parametrize("function", ["LINEAR", "LINEAR_EXACT", "SIGMOID"])
def test_windows_agree_with_pydicom(read, function):
    tags = {"WindowCenter": 1200.5, "WindowWidth": 1290, "VOILUTFunction": function, "RescaleSlope": 0.5}
    dataset = make_dicom(RAMP, RescaleIntercept=3, **tags)
    assert_shows(read(RescaleIntercept=3, **tags), apply_voi_lut(apply_modality_lut(RAMP, dataset), dataset))


def test_a_decimal_comma_and_an_unknown_function(tmp_path):
    path = write_dicom(tmp_path / "x.dcm", RAMP, WindowCenter="2400.5", WindowWidth="2800.5", VOILUTFunction="NONE")
    path.write_bytes(path.read_bytes().replace(b"00.5", b"00,5"))
    assert_shows(read_mammogram(path), window(RAMP, 2400.5, 2800.5))


def test_the_library_logs_no_header_value(tmp_path, caplog):
    path = write_dicom(tmp_path / "x.dcm", RAMP)
    path.write_bytes(path.read_bytes().replace(b"20190817.77", b"20190817.07"))
    read_mammogram(path)
    assert not caplog.text
    pydicom.config.logger.warning("the caller's own")
    assert "the caller's own" in caplog.text


@pytest.mark.parametrize(
    "tags",
    [
        {"WindowCenter": "", "WindowWidth": ""},
        {"WindowCenter": 0, "WindowWidth": 0},
        {"RescaleSlope": "", "RescaleIntercept": "", "VOILUTFunction": "", "VOILUTSequence": []},
    ],
)
def test_empty_display_tags_change_nothing(read, tags):
    assert_shows(read(**tags), RAMP)


def test_padding_is_background_and_out_of_the_range(tmp_path):
    dataset = make_dicom(RAMP)
    dataset.add_new("PixelPaddingValue", "US", 4095)
    dataset.add_new("PixelPaddingRangeLimit", "US", 3000)
    dataset.save_as(tmp_path / "x.dcm", enforce_file_format=True)
    assert_shows(read_mammogram(tmp_path / "x.dcm"), np.where(RAMP >= 3000, 0, RAMP))


@pytest.mark.parametrize(
    "tags",
    [
        {"Modality": None},
        {"Modality": "CR", "BodyPartExamined": "BREAST", "SOPClassUID": uid.ComputedRadiographyImageStorage},
        {"Modality": "OT", "SOPClassUID": uid.SecondaryCaptureImageStorage},
        {"BodyPartExamined": "MAMMA", "BreastImplantPresent": "NO", "NumberOfFrames": 1},
        {"EstimatedRadiographicMagnificationFactor": 1.07, "ViewPosition": "XCCL", "PaddleDescription": "24cm FAST"},
        *({"SeriesDescription": f"L MLO {words}"} for words in ("no implant", "w/o implants", "without implant")),
        {"BodyPartExamined": "CHEST"},
        {"ImageType": ["DERIVED", "PRIMARY", "TOMO_2D"]},
    ],
)
def test_real_mammograms_look_like_this(read, tags):
    assert_shows(read(**tags), RAMP)


def view_with(modifier):
    return {"ViewCodeSequence": code("399162004", ViewModifierCodeSequence=code(modifier))}


@pytest.mark.parametrize(
    ("tags", "reason"),
    [
        ({"Modality": "CT"}, "CT image; this model reads mammograms"),
        ({"Modality": "US", "BodyPartExamined": "BREAST"}, "ultrasound"),
        ({"Modality": "DX", "BodyPartExamined": "CHEST"}, "body part CHEST"),
        ({"Modality": "CR", "AnatomicRegionSequence": code("72696002", "Knee")}, "body part KNEE"),
        ({"SOPClassUID": uid.BasicTextSRStorage}, "report"),
        ({"SOPClassUID": uid.DigitalMammographyXRayImageStorageForProcessing}, "send the FOR PRESENTATION"),
        ({"PresentationIntentType": "FOR PROCESSING"}, "raw"),
        (
            {"SOPClassUID": uid.BreastTomosynthesisImageStorage, "NumberOfFrames": 54},
            r"volume \(54 frames\); send a 2D",
        ),
        ({"NumberOfFrames": 2}, "multi-frame"),
        ({"ImageType": ["DERIVED", "PRIMARY", "TOMOSYNTHESIS", "NONE"]}, "tomosynthesis slice"),
        ({"ImageType": ["DERIVED", "PRIMARY", "POST_CONTRAST", "SUBTRACTION"]}, "low-energy"),
        ({"ImageType": ["ORIGINAL", "PRIMARY", "STEREO_PLUS"]}, "stereotactic"),
        ({"ImageType": ["DERIVED", "PRIMARY", "VOLUME"]}, "tomosynthesis slice"),
        ({"SeriesDescription": "R CC Tomosynthesis Reconstruction"}, "tomosynthesis slice"),
        ({"BreastImplantPresent": "YES"}, "implant"),
        (view_with("399209000"), "implant"),
        ({"ViewPosition": "MLOID"}, "implant"),
        (view_with("R-102D7"), "spot"),
        ({"PaddleDescription": "7.5CM SPOT"}, "spot"),
        (view_with("399163009"), "magnification"),
        ({"EstimatedRadiographicMagnificationFactor": 1.8}, "magnification"),
        ({"ViewCodeSequence": code("G-8310")}, "specimen"),
        ({"ViewPosition": "SPECIMEN"}, "specimen"),
        ({"Rows": 60000, "Columns": 60000}, "limit of 64 megapixels"),
    ],
)
def test_refused_by_tags(read, tags, reason):
    with pytest.raises(OutOfScopeError, match=reason):
        read(**tags)


def test_a_synthesized_image_stored_as_one_tomosynthesis_frame(read):
    voi = item(
        FrameVOILUTSequence=[item(WindowCenter=2400, WindowWidth=2800)],
        FrameAnatomySequence=[item(FrameLaterality="L")],
    )
    image = read(
        SOPClassUID=uid.BreastTomosynthesisImageStorage,
        ImageType=["DERIVED", "PRIMARY", "TOMOSYNTHESIS", "GENERATED_2D"],
        NumberOfFrames=1,
        SharedFunctionalGroupsSequence=[voi],
    )
    assert (image.facts.synthesized, image.facts.side) == (True, "left")
    assert_shows(image, window(RAMP, 2400, 2800))


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ({}, {"side": None, "view": None, "spacing": None, "synthesized": False}),
        ({"ImageLaterality": "R", "Laterality": "L"}, {"side": "right"}),
        ({"ImageLaterality": "", "Laterality": "L"}, {"side": "left"}),
        ({"FrameLaterality": "R"}, {"side": "right"}),
        ({"ViewPosition": "MLO"}, {"view": "MLO"}),
        ({"ViewCodeSequence": code("R-10242")}, {"view": "CC"}),
        ({"ViewPosition": "SECRETNAME"}, {"view": None}),
        (
            {"PixelSpacing": [0.1, 0.2], "ImagerPixelSpacing": [0.3, 0.3]},
            {"spacing": (0.2, 0.1), "spacing_estimated": False},
        ),
        (
            {"ImagerPixelSpacing": [0.125, 0.125], "DistanceSourceToDetector": 650, "DistanceSourceToPatient": 520},
            {"spacing": (0.1, 0.1), "spacing_estimated": True},
        ),
        (
            {"ImagerPixelSpacing": [0.125, 0.125], "EstimatedRadiographicMagnificationFactor": 1.25},
            {"spacing": (0.1, 0.1), "spacing_estimated": True},
        ),
        ({"PixelSpacing": [0, 0]}, {"spacing": None}),
        ({"SeriesDescription": "R CC C-View"}, {"synthesized": True}),
    ],
)
def test_facts(read, tags, expected):
    facts = vars(read(**tags).facts)
    assert {name: facts[name] for name in expected} == expected


@pytest.mark.parametrize("syntax", [*LOSSLESS, uid.JPEGExtended12Bit], ids=lambda syntax: syntax.keyword)
def test_a_truncated_file_is_never_read(tmp_path, syntax):
    path = write_dicom(tmp_path / "x.dcm", RAMP, syntax, 12)
    whole = path.read_bytes()
    for share in (0.02, 0.2, 0.5, 0.9, 0.97):
        path.write_bytes(whole[: int(share * len(whole))])
        with pytest.raises(UnreadableError):
            read_mammogram(path)


@pytest.mark.parametrize("tail", [b"", b"\xff" * 10_000], ids=["cut short", "overwritten"])
def test_the_header_of_a_damaged_deflated_file_is_read_and_its_pixels_are_not(breast, tmp_path, tail):
    path = write_dicom(tmp_path / "x.dcm", breast, uid.DeflatedExplicitVRLittleEndian)
    path.write_bytes(path.read_bytes()[:20_000] + tail)
    assert (read_header(ImageFile(path)).PatientID, read_header(ImageFile(path)).Rows) == ("SECRETID42", len(breast))
    with pytest.raises(UnreadableError):
        read_mammogram(path)


@pytest.mark.parametrize("syntax", ENCODERS, ids=lambda syntax: syntax.keyword)
def test_a_codestream_must_be_whole_and_of_the_stated_size(read, syntax):
    pixels, bits = (RAMP, 12) if syntax != uid.JPEGBaseline8Bit else (RAMP8, 8)
    frame = bytes(ENCODERS[syntax](pixels, bits))
    with pytest.raises(UnreadableError, match="cut short"):
        read(pixels, syntax, bits, frame[: len(frame) // 2])
    with pytest.raises(UnreadableError, match="not the size"):
        read(pixels, syntax, bits, Rows=10)


@pytest.mark.parametrize("damage", [bytes(4096), b"\xff\xd9"], ids=["zeroed block", "stray end"])
@pytest.mark.parametrize("share", [0.3, 0.5, 0.7, 0.85])
def test_damage_inside_a_lossless_jpeg(data, tmp_path, damage, share):
    content = bytearray((data / "dicom/mg_ge_sigmoid.dcm").read_bytes())
    at = int(share * len(content))
    content[at : at + len(damage)] = damage
    (tmp_path / "x.dcm").write_bytes(content)
    with pytest.raises(UnreadableError):
        read_mammogram(tmp_path / "x.dcm")


def test_the_real_digital_mammogram(data):
    image = read_mammogram(data / "dicom/mg_ge_sigmoid.dcm")
    assert image.pixels.shape == (3062, 2394)
    assert (image.facts.side, image.facts.view) == ("right", "MLO")
    assert image.facts.spacing == pytest.approx((0.0941, 0.0941), abs=1e-4)


def test_every_other_real_dicom_is_refused(data, model):
    statuses = {path.name: model.predict(path).status for path in (data / "dicom").glob("*.dcm")}
    assert statuses.pop("mg_ge_sigmoid.dcm") == "ok"
    assert set(statuses.values()) == {"refused"}
