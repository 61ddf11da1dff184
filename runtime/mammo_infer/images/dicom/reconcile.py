"""Make the header describe the pixel data that is really there, before any of it is decoded."""

from pydicom import Dataset, uid
from pydicom.dataelem import RawDataElement

from mammo_infer.domain.errors import UnreadableError
from mammo_infer.images.dicom.codecs import SYNTAXES, codec_of
from mammo_infer.images.dicom.file import PIXEL_DATA, UNDEFINED_LENGTH
from mammo_infer.images.dicom.fragments import ITEM, fragments, frames, listed_frames, starts_a_frame
from mammo_infer.images.dicom.layout import PAIRED, PLANAR, Layout, true_layout
from mammo_infer.images.dicom.tags import frame_count, text

_CUT_SHORT = "truncated file: it was cut short inside its pixel data; export it again"
_NO_PICTURE = "the header describes no valid picture; export the file again"


def reconcile(dataset: Dataset) -> None:
    syntax, stated = dataset.file_meta.TransferSyntaxUID, Layout.stated(dataset)
    element = dataset.get_item(PIXEL_DATA)
    content = element.value or b""
    promised = element.length if isinstance(element, RawDataElement) and element.length != UNDEFINED_LENGTH else 0
    ends_early = promised > len(content)
    is_plain = syntax in uid.UncompressedTransferSyntaxes
    is_packed = (content[:4] == ITEM or starts_a_frame(content)) and not (is_plain and stated.fills(len(content)))
    if is_packed and (found := frames(content, stated.frames)):
        if ends_early and len(found) < max(stated.frames, listed_frames(content)):
            raise UnreadableError(_CUT_SHORT)
        _describe_compressed(dataset, b"".join(found[0]), len(found))
        return
    if is_packed:
        content = b"".join(fragments(content)[1:])
    if not is_plain and not stated.fills(len(content)):
        if syntax not in SYNTAXES:
            raise UnreadableError("compressed in a way that is not supported; export it uncompressed")
        if is_packed:
            raise UnreadableError("the compressed picture is damaged or was cut short; export the file again")
    # A length that overshoots a whole picture is only wrong, unless it is that of more frames.
    if ends_early and not (stated.fills(len(content)) and promised % stated.frame_bytes):
        raise UnreadableError(_CUT_SHORT)
    if is_packed:
        dataset.add_new(PIXEL_DATA, "OB", content)
    if not is_plain:
        dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    _describe_uncompressed(dataset, stated)


def description(dataset: Dataset) -> dict[str, object]:
    """What may be put right here or in decoding, by the name that a note gives it."""
    layout = Layout.stated(dataset)
    return {
        "compression": dataset.file_meta.TransferSyntaxUID,
        "number of frames": layout.frames,
        "rows and columns": (layout.rows, layout.columns),
        "samples per pixel": layout.samples,
        "bits allocated": layout.itemsize,
        "pixel representation": dataset.get("PixelRepresentation") == 1,
        "planar configuration": dataset.get("PlanarConfiguration") == 1,
        "colour space": text(dataset, "PhotometricInterpretation"),
    }


def _describe_compressed(dataset: Dataset, first: bytes, count: int) -> None:
    codec = codec_of(first)
    if dataset.file_meta.TransferSyntaxUID not in codec.syntaxes:
        dataset.file_meta.TransferSyntaxUID = codec.syntaxes[0]
    if count != frame_count(dataset):
        dataset.NumberOfFrames = count


def _describe_uncompressed(dataset: Dataset, stated: Layout) -> None:
    if not stated.frame_bytes or dataset.get("BitsAllocated") == 1:
        raise UnreadableError(_NO_PICTURE)
    order = "<" if dataset.file_meta.TransferSyntaxUID.is_little_endian else ">"
    content = dataset.PixelData or b""
    layout = true_layout(content, dataset, order)
    if layout is None and stated.fills(len(content)):
        raise UnreadableError(_NO_PICTURE)
    if layout is None:
        raise UnreadableError(
            f"the header disagrees with the pixel data: its rows, columns, bits and frames call for a length of "
            f"{stated.total_bytes:,} bytes, and there are {len(content):,}; export the file again"
        )
    if layout.frames != stated.frames:
        dataset.NumberOfFrames = layout.frames
    if (layout.order == PAIRED) != (stated.order == PAIRED) and layout.samples == 3:
        dataset.PhotometricInterpretation = "YBR_FULL_422" if layout.order == PAIRED else "YBR_FULL"
    if layout.samples == 3:
        dataset.PlanarConfiguration = int(layout.order == PLANAR)
    describe_frame(dataset, layout)


def describe_frame(dataset: Dataset, layout: Layout) -> None:
    bits = 8 * layout.itemsize
    if layout.itemsize > Layout.stated(dataset).itemsize and (dataset.get("BitsStored") or 0) <= 8:
        dataset.BitsStored, dataset.HighBit = bits, bits - 1
    dataset.Rows, dataset.Columns, dataset.SamplesPerPixel, dataset.BitsAllocated = *layout[:3], bits
