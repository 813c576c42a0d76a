"""From a file's bytes, gzipped or not and in any encoding, to chunks of whole lines in UTF-8."""

import codecs
import gzip
import re
import zlib
from collections.abc import Iterator
from typing import IO

from icpath.errors import InputError
from icpath.tables.options import Findings

HEAD_BYTES = 2**16
MOST_LINE_BYTES = 2**25
MOST_EXPANSION = 500  # of a gzipped file, once it has passed 100 MB
_MARKS = [
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
]
_FLAG = "Name the encoding with --encoding."


def chunks(stream: IO[bytes], encoding: str | None, findings: Findings, size: int | None) -> Iterator[bytes]:
    """About `size` bytes at a time, or all at once. No chunk ends inside a quoted cell."""
    rest = b""
    for block in _in_utf8(_blocks(stream, findings, size), encoding, findings):
        if size is None:
            yield block
            continue
        rest += block
        end = rest.rfind(b"\n") + 1
        # A line break is inside a cell if an odd number of quotes come before it.
        inside, search = rest.count(b'"', 0, end) % 2, end
        while inside and search > max(0, end - 2**20):
            earlier = rest.rfind(b"\n", 0, search - 1) + 1
            inside, search = inside ^ rest.count(b'"', earlier, search) % 2, earlier
        end = search if not inside and search else end
        if end and len(rest) >= size:
            yield rest[:end]
            rest = rest[end:]
        elif len(rest) > size + MOST_LINE_BYTES:
            raise InputError(f"A line is longer than the limit of {MOST_LINE_BYTES // 2**20} MiB.")
    if rest:
        yield rest


def _blocks(stream: IO[bytes], findings: Findings, size: int | None) -> Iterator[bytes]:
    is_gzip = stream.read(2) == b"\x1f\x8b"
    stream.seek(0)
    if not is_gzip:
        yield from iter(lambda: stream.read(size or -1), b"")
        return
    findings.note("gzip")
    parts, total = [], 0
    try:
        with gzip.GzipFile(fileobj=stream) as unzipped:
            while block := unzipped.read(size or 2**24):
                total += len(block)
                if total > max(10**8, MOST_EXPANSION * stream.tell()):
                    raise InputError(
                        f"It expands more than {MOST_EXPANSION} times, the limit for a gzipped file. Unzip it first."
                    )
                parts.append(block)
                if size:
                    yield parts.pop()
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"It is gzipped, but damaged or cut short ({error}).") from None
    if parts:
        yield b"".join(parts)


def _in_utf8(blocks: Iterator[bytes], encoding: str | None, findings: Findings) -> Iterator[bytes]:
    decoder, old_mac = None, None
    try:
        for place, raw in enumerate(blocks):
            if decoder is None and (encoding or not raw.isascii() or (not place and b"\0" in raw[:1000])):
                if encoding is None:
                    encoding = _detect(raw)
                    if encoding != "utf-8":
                        findings.note(f"encoding {encoding}")
                "".encode(encoding)  # refuses codecs that are not for text
                decoder = codecs.getincrementaldecoder(encoding)()
            block = raw if decoder is None else decoder.decode(raw).encode()
            while not place and block.startswith(codecs.BOM_UTF8):
                block = block[3:]
            if old_mac is None:
                old_mac = (
                    block.count(b"\r", 0, HEAD_BYTES) > 2 * block.count(b"\n", 0, HEAD_BYTES) + 1 or b"\n" not in block
                )
            if b"\0" in block:
                raise InputError(f"It holds NUL bytes, so it is damaged or is not a text table. If it is text: {_FLAG}")
            yield block.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if old_mac else block
        if decoder is not None:
            decoder.decode(b"", final=True)
    except LookupError:
        raise InputError(f"The encoding {encoding!r} is not known.") from None
    except UnicodeError as error:
        raise InputError(f"It is not valid {encoding} ({getattr(error, 'reason', error)}). {_FLAG}") from None


def _detect(raw: bytes) -> str:
    for mark, encoding in _MARKS:
        if raw.startswith(mark):
            return encoding
    even, odd = raw[:1000:2].count(0), raw[1:1000:2].count(0)
    if max(even, odd) > max(len(raw[:1000]) / 8, 4 * min(even, odd)):
        return "utf-16-be" if even > odd else "utf-16-le"
    try:
        codecs.getincrementaldecoder("utf-8")().decode(raw, final=raw[-2:-1].isascii() and len(raw) < HEAD_BYTES)
    except UnicodeDecodeError as error:
        sample = raw[max(0, error.start - HEAD_BYTES) : error.start + HEAD_BYTES]
        line = raw.count(b"\n", 0, error.start) + 1
    else:
        return "utf-8"
    if b"\0" in sample:
        raise InputError("It is not a text, Parquet or Excel table.")
    # Western text has accents here and there; other scripts have whole words of high bytes.
    high = re.findall(rb"[\x80-\xff]+", sample)
    if sum(len(run) for run in high if len(run) > 3) > sum(map(len, high)) / 2:
        from charset_normalizer import from_bytes

        if (best := from_bytes(sample[: sample.rfind(b"\n") + 1] or sample).best()) is not None:
            return best.encoding
    if len(re.findall(rb"[\xc2\xc3][\x80-\xbf]|\xe2\x80", sample)) > len(high) / 10:
        raise InputError(f"It is UTF-8 in part, but line {line:,} is not. Save it in one encoding.")
    return "cp1252"
