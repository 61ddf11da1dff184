"""Users' text, made safe to print."""

import re


def printable(text: str) -> str:
    """With control characters and undecodable bytes escaped, so that a file's name can't drive the terminal."""
    return re.sub("[\x00-\x1f\x7f-\x9f\ud800-\udfff]", lambda match: ascii(match[0])[1:-1], text)
