"""Decoding text that a person has saved. It is UTF-8; a byte order mark and CRLF line endings make no difference."""


def decode_text(raw: bytes, errors: str = "strict") -> str:
    return raw.decode("utf-8-sig", errors).replace("\r\n", "\n")
