"""A header that disagrees with its pixel data gives the right picture, or the true cause."""

import struct
from io import BytesIO

import cv2
import imagecodecs
import numpy as np
import pydicom
import pytest
from dicoms import ENCODERS, LOSSLESS, file_bytes, make_dicom, make_loop, read_mammogram
from phantoms import phantom, scan_phantom
from pydicom import uid
from pydicom.encaps import encapsulate, generate_frames
from pydicom.pixels.processing import convert_color_space

from mammo_infer.domain.errors import InputError, OutOfScopeError, UnreadableError
from mammo_infer.images.read import read_image

PLAIN = uid.ExplicitVRLittleEndian
EVERY = [*LOSSLESS, uid.JPEGBaseline8Bit]
# One for each way through the reader, for the tests that have many cases.
KINDS = [PLAIN, uid.RLELossless, uid.JPEGLosslessSV1, uid.JPEG2000Lossless, uid.JPEGBaseline8Bit]
COMPRESSED = [syntax for syntax in EVERY if syntax.is_compressed]
FRAMES = [scan_phantom(np.random.default_rng(seed), "malignant")[0][:110, :150].copy() for seed in range(4)]
GREY = FRAMES[0]
RGB = np.dstack([GREY] * 3)
TINTED = (RGB * [1, 0.85, 0.6]).astype(np.uint8)
BREAST = phantom(np.random.default_rng(0), True)[0][::2, ::2].copy()
DEEP = BREAST * np.uint16(16) + np.random.default_rng(0).integers(0, 16, BREAST.shape, np.uint16)
CLOSING = b"\xfe\xff\xdd\xe0" + bytes(4)


def each(syntaxes):
    return pytest.mark.parametrize("syntax", syntaxes, ids=lambda syntax: syntax.keyword)


def pictures(source):
    image = read_image(source)
    return np.array(
        [each.pixels if each.colours is None else each.colours for each in image.frames.values() or [image]]
    )


def assert_same(faulty, sound, wrong=None):
    """As a dataset, and as a file."""
    for source in [faulty] if isinstance(faulty, bytes) else [faulty, file_bytes(faulty)]:
        np.testing.assert_array_equal(pictures(source), pictures(sound))
        assert wrong is None or wrong in read_image(source).notes[0]
    assert not read_image(sound).notes


def in_planes(pixels):
    return np.moveaxis(pixels, -1, 0).reshape(pixels.shape)


def as_ybr(pixels):
    return convert_color_space(pixels, "RGB", "YBR_FULL")


def pixel_element(content):
    """Where its length lies."""
    return content.index(b"\xe0\x7f\x10\x00O") + 8


def with_length(content, at, length):
    return content[:at] + struct.pack("<I", length) + content[at + 4 :]


@each(LOSSLESS)
@pytest.mark.parametrize("pixels", [RGB, TINTED], ids=["grey", "tinted"])
@pytest.mark.parametrize("stated", [0, 1, None])
@pytest.mark.parametrize("is_planar", [False, True])
def test_planar_configuration(syntax, pixels, stated, is_planar):
    dataset = make_dicom(in_planes(pixels) if is_planar else pixels, syntax, PlanarConfiguration=stated)
    np.testing.assert_array_equal(pictures(dataset)[0], pixels)


def test_rle_segments_that_were_cut_from_interleaved_samples():
    segments = np.moveaxis(TINTED.reshape(3, *GREY.shape), 0, -1).copy()
    assert_same(make_dicom(segments, uid.RLELossless), make_dicom(TINTED))


@each([*KINDS, uid.JPEGLSLossless])
@pytest.mark.parametrize("pixels", [RGB, TINTED], ids=["grey", "tinted"])
@pytest.mark.parametrize("stated", ["RGB", "YBR_FULL", "YBR_FULL_422", "YBR_RCT"])
@pytest.mark.parametrize("is_ybr", [False, True])
def test_colour_space(syntax, pixels, stated, is_ybr):
    stored = as_ybr(pixels) if is_ybr else pixels
    frame = imagecodecs.jpeg8_encode(stored, level=100, subsampling="444") if syntax not in LOSSLESS else None
    dataset = make_dicom(stored, syntax, frame=frame, PhotometricInterpretation=stated)
    assert np.abs(pictures(dataset)[0] - pixels.astype(int)).mean() < (1 if syntax in LOSSLESS else 2)


@pytest.mark.parametrize("stated", ["YBR_FULL_422", "YBR_FULL", "RGB"])
@pytest.mark.parametrize("count", [1, 3])
def test_pixels_that_share_their_chroma(stated, count):
    paired = np.pad(np.reshape(FRAMES[:count], (-1, 2)), [(0, 0), (0, 2)], constant_values=128)
    dataset = make_dicom(RGB, PixelData=paired.tobytes(), PhotometricInterpretation=stated, NumberOfFrames=count)
    np.testing.assert_array_equal(pictures(dataset), np.stack([FRAMES[:count]] * 3, -1))


def test_shared_chroma_is_not_taken_for_16_bit_grey():
    luma = GREY.reshape(-1, 2)
    bars = np.repeat(np.linspace(0, 255, len(luma), dtype=np.uint8)[:, None], 2, axis=1)
    dataset = make_dicom(RGB, PixelData=np.hstack([luma, bars]).tobytes(), PhotometricInterpretation="YBR_FULL_422")
    np.testing.assert_array_equal(pictures(dataset)[0], dataset.pixel_array)


def jpeg_with(pixels, space, marker, ids):
    stream = bytearray(imagecodecs.jpeg8_encode(pixels, level=98, colorspace="RGB", outcolorspace=space))
    del stream[2 : 4 + int.from_bytes(stream[4:6], "big")]
    frame, scan = stream.index(b"\xff\xc0\x00\x11"), stream.index(b"\xff\xda\x00\x0c")
    stream[frame + 10 : frame + 19 : 3] = stream[scan + 5 : scan + 11 : 2] = ids
    return bytes(stream[:2] + marker + stream[2:])


MARKERS = {
    "none": b"",
    "JFIF": b"\xff\xe0\x00\x10JFIF\0\1\1\0\0\1\0\1\0\0",
    "Adobe RGB": b"\xff\xee\x00\x0eAdobe\0\x64\0\0\0\0\0",
    "Adobe YCbCr": b"\xff\xee\x00\x0eAdobe\0\x64\0\0\0\0\1",
}


@pytest.mark.parametrize("space", ["RGB", "YCbCr"])
@pytest.mark.parametrize("marker", MARKERS)
@pytest.mark.parametrize("ids", [b"\0\1\2", b"\1\2\3", b"RGB"])
def test_a_jpeg_whatever_its_markers_say(space, marker, ids):
    for pixels in (RGB, TINTED):
        frame = jpeg_with(pixels, space, MARKERS[marker], ids)
        for stated in ("RGB", "YBR_FULL_422"):
            dataset = make_dicom(pixels, uid.JPEGBaseline8Bit, frame=frame, PhotometricInterpretation=stated)
            assert np.abs(pictures(dataset)[0] - pixels.astype(int)).mean() < 2


@each([PLAIN, uid.JPEGBaseline8Bit])
def test_grey_that_a_converter_turned_green_and_pink(syntax):
    with pytest.raises(UnreadableError, match="wrong colour space conversion"):
        read_image(make_dicom(convert_color_space(RGB, "YBR_FULL", "RGB"), syntax))


@each(LOSSLESS)
def test_doppler_keeps_its_colours(syntax):
    flow = RGB.copy()
    flow[20:80, 30:70], flow[20:80, 70:110] = (250, 20, 0), (0, 60, 240)
    for stated in ("RGB", "YBR_FULL"):
        np.testing.assert_array_equal(pictures(make_dicom(flow, syntax, PhotometricInterpretation=stated))[0], flow)


@each(EVERY)
@pytest.mark.parametrize(
    ("pixels", "tags", "wrong"),
    [
        (RGB, {"SamplesPerPixel": 1}, "samples per pixel"),
        (TINTED, {"SamplesPerPixel": None, "PhotometricInterpretation": "MONOCHROME2"}, "samples per pixel"),
        (GREY, {"SamplesPerPixel": 3, "PhotometricInterpretation": "RGB"}, "samples per pixel"),
        (GREY, {"PhotometricInterpretation": "RGB"}, None),
        (GREY, {"Rows": 150, "Columns": 110}, "rows and columns"),
        (TINTED, {"Rows": 150, "Columns": 110}, "rows and columns"),
        (BREAST[:, :96].copy(), {"Rows": 96, "Columns": 192}, "rows and columns"),
        (GREY, {"BitsAllocated": 16, "BitsStored": 12, "HighBit": 11}, "bits allocated"),
        (GREY, {"NumberOfFrames": 3}, "number of frames"),
    ],
)
def test_one_wrong_tag(syntax, pixels, tags, wrong):
    assert_same(make_dicom(pixels, syntax, **tags), make_dicom(pixels, syntax), wrong)


@each(LOSSLESS)
@pytest.mark.parametrize("tags", [{"BitsAllocated": 8, "BitsStored": 8, "HighBit": 7}, {"BitsAllocated": 12}])
def test_too_few_bits_allocated(syntax, tags):
    assert_same(make_dicom(DEEP, syntax, 12, **tags), make_dicom(DEEP, syntax, 12))


@each(LOSSLESS)
def test_an_encoder_that_believed_swapped_rows_and_columns(syntax):
    assert_same(make_dicom(DEEP.reshape(DEEP.shape[::-1]), syntax, 12), make_dicom(DEEP, bits=12))


@each([PLAIN, uid.ExplicitVRBigEndian, uid.RLELossless])
def test_bytes_in_the_other_order(syntax):
    assert_same(make_dicom(DEEP.byteswap(), syntax, 16, BitsStored=12, HighBit=11), make_dicom(DEEP, bits=12))


@each(KINDS)
@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize("stated", [None, 1, 9])
@pytest.mark.parametrize("is_rgb", [False, True])
def test_the_frames_are_counted(syntax, count, stated, is_rgb):
    frames = [np.dstack([frame] * 3) if is_rgb else frame for frame in FRAMES[:count]]
    assert_same(make_loop(frames, syntax, NumberOfFrames=stated), make_loop(frames, syntax), "number of frames")


@each(EVERY)
@pytest.mark.parametrize("stated", [None, 1])
def test_a_mammogram_of_several_frames_is_refused_whatever_it_states(syntax, stated):
    with pytest.raises(OutOfScopeError, match=r"multi-frame image \(2 frames\)"):
        read_mammogram(file_bytes(make_loop([BREAST, BREAST], syntax, NumberOfFrames=stated)))


@pytest.mark.parametrize(
    "extra", [bytes(2), bytes(5000), bytes(DEEP.nbytes), np.random.default_rng(0).bytes(3000)], ids=len
)
def test_bytes_after_the_picture(extra):
    assert_same(make_dicom(DEEP, PixelData=DEEP.tobytes() + extra), make_dicom(DEEP))


@each([PLAIN, uid.RLELossless, uid.JPEGLSLossless])
@pytest.mark.parametrize(
    "tags",
    [{"Rows": rows} for rows in (55, 100, 111, 220)]
    + [{"Columns": columns} for columns in (75, 148, 149, 151)]
    + [{"Rows": 55, "Columns": 75}, {"Rows": 100, "Columns": 140}],
    ids=str,
)
def test_a_wrong_size_is_named(syntax, tags):
    with pytest.raises(UnreadableError, match=r"header disagrees|not the size that the header"):
        read_image(file_bytes(make_dicom(GREY, syntax, **tags)))


@each([PLAIN, *COMPRESSED])
@pytest.mark.parametrize("stated", [PLAIN, *COMPRESSED], ids=lambda syntax: syntax.keyword)
def test_a_transfer_syntax_that_is_not_the_datas(syntax, stated):
    assert_same(file_bytes(make_dicom(GREY, syntax), stated), make_dicom(GREY, syntax))


def test_a_compression_that_is_not_supported():
    dataset = make_dicom(GREY, uid.JPEGBaseline8Bit, frame=b"\0\0\1\xb3" * 100)
    with pytest.raises(UnreadableError, match="not supported"):
        read_image(file_bytes(dataset, uid.MPEG2MPML))


def faults_of_encapsulation(whole):
    length = pixel_element(whole)
    table = length + 4
    first = table + 8 + int.from_bytes(whole[table + 4 : table + 8], "little")
    size = int.from_bytes(whole[first + 4 : first + 8], "little")
    padding = b"\xfc\xff\xfc\xffOB\0\0\4\0\0\0" + bytes(4)
    return {
        "no delimiter": whole[:-8],
        "half a delimiter": whole[:-4],
        "a delimiter with a length": whole[:-4] + b"\xff" * 4,
        "two delimiters": whole + CLOSING,
        "an element after it": whole + padding,
        "a long element after it": whole + padding[:8] + struct.pack("<I", 70_000) + bytes(70_000),
        "an element in the delimiter's place": whole[:-8] + padding,
        "a stray item delimiter before it": whole[: length - 8] + b"\xfe\xff\x0d\xe0" + bytes(4) + whole[length - 8 :],
        "a defined length": with_length(whole[:-8], length, len(whole) - 8 - table),
        "a defined length and a delimiter": with_length(whole, length, len(whole) - 8 - table),
        "a length too short": with_length(whole, length, 100),
        "no offset table": whole[:table] + whole[first:],
        "wrong offsets": whole[: table + 8] + b"\x07" * (first - table - 8) + whole[first:],
        "a fragment stated too short": with_length(whole, first + 4, size - 10),
        "a fragment stated too long": with_length(whole, first + 4, size + 10),
        "a fragment of undefined length": with_length(whole, first + 4, 0xFFFFFFFF),
    }


@each(COMPRESSED)
@pytest.mark.parametrize(("count", "pieces"), [(1, 1), (1, 3), (3, 1), (3, 2)])
def test_faults_of_encapsulation(syntax, count, pieces):
    sound = make_loop(FRAMES[:count], syntax, pieces=pieces)
    for fault, content in faults_of_encapsulation(file_bytes(sound)).items():
        np.testing.assert_array_equal(pictures(content), pictures(sound), fault)


def test_a_large_file_on_disk_with_those_faults(tmp_path):
    pixels = cv2.resize(DEEP, (1000, 1400)) + np.random.default_rng(0).integers(0, 99, (1400, 1000), np.uint16)
    whole = file_bytes(make_dicom(pixels, uid.JPEGLosslessSV1))
    assert len(whole) > 10**6
    for fault, content in (faults_of_encapsulation(whole) | {"none": whole}).items():
        (tmp_path / "x.dcm").write_bytes(content)
        np.testing.assert_array_equal(read_image(tmp_path / "x.dcm").pixels, pixels - pixels.min(), fault)


@each([syntax for syntax in ENCODERS if syntax in EVERY])
def test_codestreams_with_no_item_or_in_one(syntax):
    sound = make_loop(FRAMES, syntax)
    streams = list(generate_frames(sound.PixelData))
    assert_same(make_loop(FRAMES, syntax, PixelData=encapsulate([b"".join(streams)])), sound)
    assert_same(file_bytes(make_dicom(GREY, PixelData=streams[0]), syntax), make_dicom(GREY, syntax))


def test_wrong_lengths_of_uncompressed_data():
    whole = file_bytes(make_dicom(DEEP))
    at = pixel_element(whole)
    for length in (0, 100, DEEP.nbytes // 2, DEEP.nbytes - 2, DEEP.nbytes + 1000, 0xFFFFFFFF):
        assert_same(with_length(whole, at, length), whole)
    assert_same(with_length(whole, at, 0xFFFFFFFF) + CLOSING, whole)
    assert_same(whole + b"\xfc\xff\xfc\xffOB\0\0" + struct.pack("<I", DEEP.nbytes) + DEEP.tobytes(), whole)
    assert_same(whole + b"\xea\xea\x02\x01SH\x02\0AB", whole)
    assert_same(whole + b"junk at the end", whole)


@pytest.mark.parametrize("written", [PLAIN, uid.ImplicitVRLittleEndian])
@pytest.mark.parametrize("stated", [PLAIN, uid.ImplicitVRLittleEndian])
def test_implicit_or_explicit_with_a_length_that_reads_as_a_vr(written, stated):
    pixels = cv2.resize(GREY, (150, 120))
    assert struct.pack("<H", pixels.size).isalpha()
    assert_same(file_bytes(make_dicom(pixels, written), stated), make_dicom(pixels))


def test_the_dataset_that_pydicom_makes_of_a_file_with_no_delimiter():
    with pytest.warns(UserWarning, match="delimiter"):
        dataset = pydicom.dcmread(BytesIO(file_bytes(make_dicom(GREY, uid.JPEGLSLossless))[:-8]))
    with pytest.raises(UnreadableError, match="lacks a delimiter; pass the file"):
        read_image(dataset)


@each([PLAIN, *COMPRESSED])
@pytest.mark.parametrize("stated", [4, None])
def test_a_loop_that_was_cut_between_two_frames(syntax, stated):
    whole = file_bytes(make_loop(FRAMES, syntax, NumberOfFrames=stated))
    for kept in (1, 2, 3):
        lost = make_loop(FRAMES[kept:], syntax).PixelData
        cut = whole[: -len(lost) + (4 * (4 - kept) if syntax.is_compressed else 0)]
        for source in [cut] if syntax.is_compressed else [cut, pydicom.dcmread(BytesIO(cut))]:
            with pytest.raises(UnreadableError, match="cut short"):
                read_image(source)


def drawn(rng):
    """Frames of any size and depth, and an encoding for them."""
    size, count = rng.integers(64, 140, 2), rng.choice([1, 1, 2, 3])
    frames = [cv2.resize(scan_phantom(rng, "benign")[0], size, interpolation=cv2.INTER_AREA) for _ in range(count)]
    form, syntax = rng.integers(3), LOSSLESS[rng.integers(len(LOSSLESS))]
    if form == 1:
        frames = [(np.dstack([frame] * 3) * [1, 0.9, 0.8]).astype(np.uint8) for frame in frames]
    if form == 2:
        frames = [frame * np.uint16(16) + rng.integers(0, 16, frame.shape, np.uint16) for frame in frames]
    return frames, syntax


@pytest.mark.parametrize("seed", range(60))
def test_any_sound_file_gives_its_own_pixels_and_no_note(seed):
    rng = np.random.default_rng(seed)
    frames, syntax = drawn(rng)
    if seed % 3 == 0:  # nothing in noise may overrule a header either
        frames = [rng.permutation(frame.reshape(-1, *frame.shape[2:])).reshape(frame.shape) for frame in frames]
    content = file_bytes(make_loop(frames, syntax))
    np.testing.assert_array_equal(pictures(content), [each - each.min() * (each.ndim == 2) for each in frames])
    assert not read_image(content).notes


@pytest.mark.parametrize("seed", range(150))
def test_any_wrong_tag_gives_the_right_pixels_or_blames_the_header(seed):
    rng = np.random.default_rng(seed)
    frames, syntax = drawn(rng)
    rows, columns = frames[0].shape[:2]
    faults = [
        {"Rows": columns, "Columns": rows},
        {"Rows": int(rows * rng.uniform(0.3, 2))},
        {"Columns": int(columns * rng.uniform(0.3, 2))},
        {"NumberOfFrames": int(rng.integers(9))},
        {"SamplesPerPixel": int(rng.choice([1, 3]))},
        {"BitsAllocated": int(rng.choice([8, 16, 32]))},
        {"PlanarConfiguration": 1},
    ]
    faulty = file_bytes(make_loop(frames, syntax, **faults[seed % len(faults)]))
    try:
        outcome = np.array_equal(pictures(faulty), pictures(make_loop(frames, syntax)))
    except UnreadableError as error:
        outcome = "header" in str(error)
    assert outcome


@pytest.mark.parametrize("seed", range(20))
def test_any_cut_into_the_pixels_is_an_error(seed):
    rng = np.random.default_rng(seed)
    whole = file_bytes(make_loop(*drawn(rng)))
    for end in (*rng.integers(1, len(whole) - 12, 8), len(whole) - 12):
        with pytest.raises(UnreadableError):
            read_image(whole[:end])


@pytest.mark.parametrize("seed", range(20))
def test_any_damage_to_the_header_gives_a_picture_or_an_error_that_quotes_nothing(seed):
    rng = np.random.default_rng(seed)
    whole = np.frombuffer(file_bytes(make_loop(*drawn(rng))), np.uint8)
    for _ in range(5):
        damaged = whole.copy()
        damaged[rng.integers(132, 900, 3)] = rng.integers(0, 256, 3)
        try:
            outcome = read_image(damaged.tobytes()).pixels.dtype in (np.uint8, np.uint16)
        except InputError as error:
            outcome = "secret" not in str(error).lower()
        assert outcome


@each([PLAIN, uid.RLELossless, uid.JPEGLosslessSV1])
@pytest.mark.parametrize("bits", [12, 16])
def test_unsigned_values_that_are_tagged_as_signed(syntax, bits):
    values = (DEEP * ((2**bits - 1) / DEEP.max())).astype(np.uint16)
    faulty = make_dicom(values, syntax, bits, PixelRepresentation=1)
    assert_same(faulty, make_dicom(values, syntax, bits), "pixel representation")


@pytest.mark.parametrize("bits", [13, 16])
def test_signed_values_that_are_tagged_as_unsigned(bits):
    values = DEEP.astype(np.int16) - 2000
    faulty = make_dicom(values, bits=bits, PixelRepresentation=0)
    assert_same(faulty, make_dicom(values, bits=bits), "pixel representation")


def test_white_text_on_a_dim_picture_is_no_sign_of_a_wrap():
    dim = DEEP // 4
    dim[:, 5:60:4] = 4095
    np.testing.assert_array_equal(pictures(make_dicom(dim, bits=12))[0], dim - dim.min())
