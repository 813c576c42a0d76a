"""From a file's bytes, gzipped or not and in any encoding, to chunks of whole lines in UTF-8."""

import codecs
import gzip
import re
import zlib
from collections.abc import Iterable, Iterator
from typing import IO

from icpath.errors import InputError
from icpath.tables.files.options import Findings, ReadOptions
from icpath.tables.files.records import Record
from icpath.tables.files.values import is_value

HEAD_BYTES = 2**16
MOST_LINE_BYTES = 2**25
MOST_EXPANSION = 500  # of a gzipped file, once it has passed 100 MB
_UNICODE = ("utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")
# What spreadsheets and databases write. Each rare code page that is allowed makes a wrong answer likelier.
_CODE_PAGES = ("cp1252", "koi8-r", "euc-jp", "gb18030", "cp932", "cp949", "cp950", *(f"cp125{n}" for n in "013456"))
_SIGNS = "£µ°«»“”".encode("cp1252")  # these make no word an accented one
_FLAG = "Name the encoding with --encoding."


def chunks(stream: IO[bytes], options: ReadOptions, findings: Findings, size: int | None) -> Iterator[bytes]:
    """About `size` bytes at a time, or all at once. No chunk ends inside a quoted cell."""
    rest, blocks = b"", _blocks(stream, findings, size)
    if size is None:
        yield from _in_utf8([b"".join(blocks)], options, findings)
        return
    for block in _in_utf8(blocks, options, findings):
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
    try:
        with gzip.GzipFile(fileobj=stream) as unzipped:
            while block := unzipped.read(size or 2**24):
                if unzipped.tell() > max(10**8, MOST_EXPANSION * stream.tell()):
                    raise InputError(f"It expands more than {MOST_EXPANSION} times, the limit. Unzip it first.")
                yield block
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"It is gzipped, but damaged or cut short ({error}).") from None


def _in_utf8(blocks: Iterable[bytes], options: ReadOptions, findings: Findings) -> Iterator[bytes]:
    encoding, decoder, old_mac, line = options.encoding, None, None, 1
    try:
        for place, raw in enumerate(blocks):
            if decoder is None and (encoding or not raw.isascii() or b"\0" in raw[:1000]):
                encoding = codecs.lookup(encoding or _encoding_of(raw, options.code_pages or _CODE_PAGES)).name
                "".encode(encoding)  # refuses codecs that are not for text
                decoder = codecs.getincrementaldecoder(encoding)()
                findings.note(f"encoding {encoding}")
                if not encoding.startswith("utf"):
                    findings.formats[""] = encoding
            block = raw if decoder is None else decoder.decode(raw).encode()
            while not place and block.startswith(codecs.BOM_UTF8):
                block = block[3:]
            if old_mac is None:
                head = block[:HEAD_BYTES]
                old_mac = head.count(b"\r") > 2 * head.count(b"\n") + 1 or b"\n" not in block
            if b"\0" in block:
                raise InputError(f"It holds NUL bytes, so it is damaged or is not a text table. If it is text: {_FLAG}")
            yield block.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if old_mac else block
            line += block.count(b"\n")
        if decoder is not None:
            decoder.decode(b"", final=True)
    except LookupError:
        raise InputError(f"The encoding {encoding!r} is not known.") from None
    except UnicodeError as error:
        line += error.object.count(b"\n", 0, error.start) if isinstance(error, UnicodeDecodeError) else 0
        raise InputError(f"It is {str(encoding).upper()} in part, but line {line:,} is not. {_FLAG}") from None


def warn_of_guess(header: Iterable[str], rows: Iterable[Record], options: ReadOptions, findings: Findings) -> None:
    """No code page can be told for certain, and a wrong one changes a name, or makes a word of an amount like £100."""
    if "" not in findings.formats or options.encoding or options.code_pages:
        return
    amounts = (cell for row in rows for cell in row.filled if re.search("[0-9]", cell) and not is_value(cell))
    if doubtful := [text for text in (*header, *amounts) if not text.isascii()]:
        guess = f"The encoding is guessed to be {findings.formats['']}, which gives {doubtful[0][:40]!r}"
        findings.warn(f"{guess}. If that is wrong, use --encoding.")


def _encoding_of(raw: bytes, pages: tuple[str, ...]) -> str:
    """As chardet finds it. It knows prose, so it gets a table's accented words without the numbers between them."""
    import chardet

    sample = raw[:HEAD_BYTES]
    if b"\0" not in sample:  # text with NULs has wide characters, which must stay aligned
        start = raw.rfind(b"\n", 0, next(re.finditer(rb"[\x80-\xff]", raw)).start()) + 1
        words = re.findall(rb"[@-\xff]{2,}", raw[start : raw.find(b"\n", start + HEAD_BYTES) + 1 or None])
        sample = b"".join(b" " + word for word in dict.fromkeys(words) if not word.translate(None, _SIGNS).isascii())
    if found := chardet.detect(sample, include_encodings=_UNICODE + pages, empty_input_encoding=pages[0])["encoding"]:
        return found
    raise InputError(f"It is not a text table, nor of another kind that icpath reads. If it is text: {_FLAG}")
