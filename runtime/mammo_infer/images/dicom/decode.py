"""One frame's stored values, from a dataset whose header is sound or has been reconciled with its pixel data."""

import numpy as np
from pydicom import Dataset, uid

from mammo_infer.domain.errors import UnreadableError
from mammo_infer.images.dicom.bits import in_true_byte_order, stored_bits
from mammo_infer.images.dicom.codecs import RLE, SYNTAXES, codec_of
from mammo_infer.images.dicom.colour import as_rgb, is_miscoloured, ybr_to_rgb
from mammo_infer.images.dicom.fragments import frames
from mammo_infer.images.dicom.layout import PAIRED, Layout, rearranged
from mammo_infer.images.dicom.reconcile import describe_frame
from mammo_infer.images.dicom.tags import frame_count

# All that can be read, best first: a sender that offers a choice must not be asked to lose detail.
TRANSFER_SYNTAXES = (
    uid.ExplicitVRLittleEndian,
    *(syntax for syntax in uid.UncompressedTransferSyntaxes if syntax != uid.ExplicitVRLittleEndian),
    *sorted(SYNTAXES, key=lambda syntax: "Lossless" not in syntax.keyword or "Near" in syntax.keyword),
)


def stored_values(dataset: Dataset, threads: int, index: int = 0) -> np.ndarray:
    """Rows by columns, with a last axis of RGB for a colour image. It corrects the tags that decoding shows wrong."""
    if dataset.file_meta.TransferSyntaxUID in uid.UncompressedTransferSyntaxes:
        values, is_rgb = _uncompressed(dataset, index)
    else:
        values, is_rgb = _decompressed(dataset, index, threads)
    if values.ndim == 2:
        return stored_bits(in_true_byte_order(values, dataset), dataset)
    rgb = values if is_rgb else as_rgb(values, dataset)
    if is_miscoloured(rgb):
        raise UnreadableError(
            "a grey picture that a wrong colour space conversion has turned green and pink; export the original again"
        )
    return rgb


def _uncompressed(dataset: Dataset, index: int) -> tuple[np.ndarray, bool]:
    """And whether any colours are RGB by now."""
    layout, content = Layout.stated(dataset), dataset.PixelData
    order = "<" if dataset.file_meta.TransferSyntaxUID.is_little_endian else ">"
    if order == ">" and layout.itemsize == 1 and dataset["PixelData"].VR == "OW":  # bytes in swapped pairs (PS3.5 D.1)
        content = np.frombuffer(content, np.uint16).byteswap().data
    count = layout.frame_bytes // layout.itemsize
    samples = np.frombuffer(content, f"{order}u{layout.itemsize}", count, index * layout.frame_bytes)
    values = layout.picture(samples.astype(f"u{layout.itemsize}", copy=False))
    return (ybr_to_rgb(values), True) if layout.order == PAIRED else (values, False)


def _decompressed(dataset: Dataset, index: int, threads: int) -> tuple[np.ndarray, bool]:
    """And whether any colours are RGB by now."""
    frame = b"".join(frames(dataset.PixelData, frame_count(dataset))[index])
    codec = codec_of(frame)
    values = rearranged(np.ascontiguousarray(codec.decode(frame, dataset, threads)), was_in_planes=codec is RLE)
    describe_frame(dataset, Layout.of(values))
    return values, codec.gives_rgb
