import io
import struct

import imagecodecs
import numpy as np
import pytest
from dicoms import ENCODERS, jpeg2000, make_dicom
from PIL import Image
from pydicom import uid
from pydicom.encaps import encapsulate, encapsulate_extended, generate_frames, parse_basic_offsets

from mammo_infer.domain.errors import UnreadableError
from mammo_infer.images.dicom.stripping import strip_pixel_data

NAME = b"Secretname^Jane"
GREY = np.random.default_rng(0).integers(256, size=(70, 90), dtype=np.uint8)
RGB = np.dstack([GREY, GREY[::-1], GREY[:, ::-1]])


def segment(marker, fields):
    return struct.pack(">BBH", 0xFF, marker, 2 + len(fields)) + fields


def box(kind, fields):
    return struct.pack(">I4s", 8 + len(fields), kind) + fields


def named(stream):
    """With the name in every place that the format has for one."""
    if stream.startswith(b"\xff\xd8"):
        extras = b"".join(segment(marker, NAME) for marker in (0xFE, *range(0xE0, 0xF0)))
        extras += b"\xff" + segment(0xE1, b"Exif\0\0\xff\xd8\xff\xd9" + NAME)  # a fill byte, and a thumbnail
        scan = stream.index(b"\xff\xda")
        return stream[:2] + extras + stream[2:scan] + extras + stream[scan:-2] + extras + stream[-2:] + NAME
    comment, tile = segment(0x64, b"\0\1" + NAME), stream.index(b"\xff\x90\0\x0a")
    [length] = struct.unpack_from(">I", stream, tile + 6)
    start = (
        stream[tile : tile + 6] + struct.pack(">I", length and length + len(comment)) + stream[tile + 10 : tile + 12]
    )
    return stream[:tile] + comment + start + comment + stream[tile + 12 :] + NAME


def strip(pixel_data, syntax=uid.JPEGBaseline8Bit, **tags):
    dataset = make_dicom(GREY, syntax, frame=b"..", PixelData=pixel_data, **tags)
    strip_pixel_data(dataset)
    assert b"Secret" not in dataset.PixelData
    assert "ExtendedOffsetTable" not in dataset
    return list(generate_frames(dataset.PixelData, number_of_frames=len(parse_basic_offsets(dataset.PixelData))))


def stripped(stream):
    [frame] = strip(encapsulate([stream]))
    return frame


@pytest.mark.parametrize("syntax", ENCODERS, ids=lambda syntax: syntax.keyword)
@pytest.mark.parametrize("layout", ["offsets", "fragments", "extended"])
def test_every_frame_loses_the_name_and_no_pixel(syntax, layout):
    pictures = [np.roll(GREY, shift) for shift in range(3)]
    pictures = [each.astype(np.uint16) for each in pictures] if syntax == uid.JPEGExtended12Bit else pictures
    clean = [bytes(ENCODERS[syntax](each, 8)) for each in pictures]
    frames, tags = list(map(named, clean)), {}
    if layout == "extended":
        data, tags["ExtendedOffsetTable"], tags["ExtendedOffsetTableLengths"] = encapsulate_extended(frames)
    else:
        data = encapsulate([*frames, NAME * 99], 40 if layout == "fragments" else 1, has_bot=layout == "offsets")
    decode = (
        imagecodecs.jpeg2k_decode
        if syntax in uid.JPEG2000TransferSyntaxes
        else imagecodecs.jpegls_decode
        if syntax in uid.JPEGLSTransferSyntaxes
        else imagecodecs.jpeg8_decode
    )
    for ours, theirs in zip(strip(data, syntax, **tags), clean, strict=True):
        np.testing.assert_array_equal(decode(ours), decode(theirs))


@pytest.mark.parametrize("options", [{"keep_rgb": True}, {"progressive": True}, {"restart_marker_blocks": 2}])
def test_colours_scans_and_restarts_survive(options):
    Image.fromarray(RGB).save(content := io.BytesIO(), "JPEG", comment=NAME, icc_profile=NAME, **options)
    stream = content.getvalue()
    np.testing.assert_array_equal(imagecodecs.jpeg8_decode(stripped(stream)), imagecodecs.jpeg8_decode(stream))


@pytest.mark.parametrize(
    ("marker", "fields", "kept"),
    [
        (0xEE, b"Adobe\0\x64\0\0\0\0\0", b""),
        (0xE8, b"mrfx\1", b""),
        (0xE0, b"JFIF\0\1\1\0\0\1\0\1", b"\0\0"),
    ],
)
def test_a_colour_transform_keeps_only_its_own_fields(marker, fields, kept):
    bare = bytes(imagecodecs.jpeg8_encode(RGB))[20:]
    frame = stripped(b"\xff\xd8" + segment(marker, fields + b"\5\1" + NAME) + bare)
    assert frame.rstrip(b"\0") == b"\xff\xd8" + segment(marker, fields + kept) + bare


def test_a_codestream_is_found_under_an_uncompressed_syntax():
    stream = named(bytes(ENCODERS[uid.JPEGLSLossless](GREY // 9, 8)))
    for data in (stream, encapsulate([stream])):
        [frame] = strip(data, uid.ExplicitVRLittleEndian)
        np.testing.assert_array_equal(imagecodecs.jpegls_decode(frame), GREY // 9)
    plain = make_dicom(GREY, PixelData=(data := b"\xff\xd8\xff" + GREY.tobytes()[3:]))
    strip_pixel_data(plain)
    assert plain.PixelData == data


def test_a_jp2_wrapper_keeps_only_what_decodes():
    whole = bytes(jpeg2000(RGB, 8, "JP2"))
    header = whole[whole.index(b"ihdr") - 4 :][:22] + box(b"colr", b"\2\0\0" + NAME) + box(b"lbl ", NAME)
    extras = box(b"xml ", NAME) + box(b"uuid", bytes(16) + NAME)
    codestream = named(whole[whole.index(b"jp2c") + 4 :])
    stream = whole[:32] + extras + box(b"jp2h", header) + extras + box(b"jp2c", codestream) + extras
    np.testing.assert_array_equal(imagecodecs.jpeg2k_decode(stripped(stream)), RGB)


def test_the_index_of_tile_parts_follows_their_new_lengths():
    stream = named(bytes(jpeg2000(GREY, 8)))
    tile = stream.index(b"\xff\x90\0\x0a")
    frame = stripped(stream[:tile] + segment(0x55, b"\0\x50\0" + stream[tile + 6 : tile + 10]) + stream[tile:])
    tile = frame.index(b"\xff\x90\0\x0a")
    assert int.from_bytes(frame[tile - 4 : tile], "big") == frame.rindex(b"\xff\xd9") - tile


def test_tiles_and_a_last_part_with_no_length():
    Image.fromarray(GREY).save(content := io.BytesIO(), "JPEG2000", no_jp2=True, tile_size=(32, 32), plt=True)
    stream = bytearray(named(content.getvalue()))
    last = stream.rindex(b"\xff\x90\0\x0a")
    stream[last + 6 : last + 10] = bytes(4)
    np.testing.assert_array_equal(imagecodecs.jpeg2k_decode(stripped(bytes(stream))), GREY)


@pytest.mark.parametrize("syntax", [uid.JPEGBaseline8Bit, uid.JPEG2000Lossless])
def test_a_stream_that_was_cut_short_is_not_passed_on(syntax):
    stream = named(bytes(ENCODERS[syntax](GREY, 8)))
    for length in range(2, len(stream) - len(NAME) - 2, 37):
        with pytest.raises(UnreadableError):
            stripped(stream[:length])
