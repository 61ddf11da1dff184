"""How large an image may be. These are checked before any pixel is decoded."""

from mammo_infer.domain.errors import OutOfScopeError

# The largest mammograms, from CR plates and digitized film, have under 40 megapixels.
MAX_PIXELS = 64_000_000
MAX_FILE_BYTES = 300_000_000
TOO_MANY_PIXELS = f"over the limit of {MAX_PIXELS // 10**6} megapixels; send a smaller copy of one 2D mammogram"
TOO_MANY_BYTES = f"over the limit of {MAX_FILE_BYTES // 10**6} MB for a file; send one 2D mammogram, not a volume"


def check_size(height: int, width: int) -> None:
    if height * width > MAX_PIXELS:
        raise OutOfScopeError(TOO_MANY_PIXELS)
