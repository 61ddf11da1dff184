"""Tell a file's format from its first bytes, since DICOM files often have no extension."""

SIGNATURE_BYTES = 132
_SIGNATURES = {
    "PNG": (b"\x89PNG",),
    "JPEG": (b"\xff\xd8\xff",),
    "TIFF": (b"II*\x00", b"MM\x00*", b"II+\x00", b"MM\x00+"),
    "PGM": tuple(magic + space for magic in (b"P2", b"P5") for space in (b"\n", b"\r", b" ", b"\t")),
    # Without a preamble, a data set starts with group 0002 or 0008.
    "DICOM": (b"\x02\x00\x00\x00", b"\x02\x00\x01\x00", b"\x08\x00", b"\x00\x08\x00", b"DICM"),
}


def format_of(start: bytes) -> str | None:
    """From a file's first `SIGNATURE_BYTES`."""
    if start[128:132] == b"DICM":  # first, because a preamble may hold a TIFF header
        return "DICOM"
    return next((kind for kind, signatures in _SIGNATURES.items() if start.startswith(signatures)), None)
