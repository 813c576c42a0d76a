"""The model file: JSON under a format number and a checksum, which is checked in full when it is read."""

import hashlib
import json
import math
import os
import re
from pathlib import Path
from typing import Any

import msgspec

from icpath.errors import InputError
from icpath.model.additive import AdditiveModel
from icpath.storage import format_1, format_2, format_3
from icpath.storage.conversion import from_record, to_record
from icpath.storage.validity import check_model
from icpath.tables.output import write_text

FORMAT = "icpath-model"
VERSION = 3
MOST_BYTES = 64 * 2**20
MOST_DEPTH = 32


def document_of(model: AdditiveModel) -> dict[str, Any]:
    content = content_of(model)
    return {"format": FORMAT, "format_version": VERSION, "checksum": checksum(content), "model": content}


def write(model: AdditiveModel, path: str | os.PathLike[str]) -> None:
    try:
        check_model(model)
    except InputError as error:
        raise InputError(f"The model was not saved, since it could not be read again: {error}.") from None
    text = _indented(document_of(model), "") + "\n"
    if len(text.encode(errors="backslashreplace")) > MOST_BYTES:
        raise InputError(f"The model would take more than {MOST_BYTES // 2**20} MiB, the most that a model file may.")
    write_text(path, text)


def read(path: str | os.PathLike[str]) -> tuple[AdditiveModel, str]:
    """The model, and its checksum."""
    with Path(path).open("rb") as stream:
        raw = stream.read(MOST_BYTES + 1)
    try:
        return parse(raw)
    except InputError as error:
        raise InputError(f"{os.fspath(path)} {error}") from None


def parse(raw: bytes) -> tuple[AdditiveModel, str]:
    document = _document(raw)
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise InputError("is JSON, but not an icpath model.")
    version, content = document.get("format_version"), document.get("model")
    if type(version) is int and version > VERSION:
        raise InputError(
            f"has model format {version}, from a newer icpath; this one reads up to {VERSION}. Upgrade icpath."
        )
    try:
        if type(version) is not int or version < 1:
            raise InputError("it has no format_version")
        model = from_record(_migrated(content, version))
        check_model(model)
        if document.get("checksum") != checksum(content):
            raise InputError(
                "its content does not match its checksum. Change a model with overrides, not by editing it"
            )
    except (InputError, msgspec.ValidationError, UnicodeError) as error:
        raise InputError(f"is a damaged model: {error}.") from None
    return model, document["checksum"]


def _migrated(content: Any, version: int) -> format_3.Model:
    if version == 1:
        return format_3.from_format_2(format_2.from_format_1(msgspec.convert(content, format_1.Model)))
    if version == 2:
        return format_3.from_format_2(msgspec.convert(content, format_2.Model))
    return msgspec.convert(content, format_3.Model)


def content_of(model: AdditiveModel) -> dict[str, Any]:
    return dict(msgspec.to_builtins(to_record(model)))


def checksum(content: Any) -> str:
    """Of the content and not its spelling, so that reformatting the file does no harm."""
    as_floats = json.loads(json.dumps(content), parse_int=float)
    return hashlib.sha256(json.dumps(as_floats, sort_keys=True).encode()).hexdigest()


def _document(raw: bytes) -> Any:
    if len(raw) > MOST_BYTES:
        raise InputError(f"is larger than {MOST_BYTES // 2**20} MiB, the limit for a model file.")
    try:
        text = raw.decode(json.detect_encoding(raw))
        brackets = re.sub(r'"(?:[^"\\]++|\\.)*+"?|[^"\[\]{}]++', "", text, flags=re.DOTALL)
        depth = 0
        for bracket in brackets:
            depth += 1 if bracket in "[{" else -1
            if depth > MOST_DEPTH:
                raise InputError(f"is nested more than {MOST_DEPTH} deep, the limit for a model file.")
        return json.loads(
            text, parse_float=_finite, parse_constant=_finite, parse_int=lambda digits: _finite(digits, int)
        )
    except InputError:
        raise
    except ValueError as error:
        if FORMAT.encode() in raw[:200]:
            raise InputError(f"is a damaged model: its JSON is cut short or broken ({error}).") from None
        raise InputError("is not an icpath model: it is not JSON.") from None


def _finite(text: str, kind: type = float) -> Any:
    if not math.isfinite(float(text)):
        raise InputError(f"is a damaged model: the number {text[:20]} is not finite.")
    return kind(text)


def _indented(value: Any, margin: str) -> str:
    """JSON with short values on one line, so that two files can be compared by eye."""
    flat = json.dumps(value, ensure_ascii=False, allow_nan=False)
    nested = isinstance(value, dict) or (
        isinstance(value, list | tuple) and any(isinstance(item, dict) for item in value)
    )
    if len(flat) <= 160 or not nested:
        return flat
    inner = margin + "  "
    if not isinstance(value, dict):
        return "[\n" + ",\n".join(inner + _indented(item, inner) for item in value) + f"\n{margin}]"
    lines = (f"{inner}{json.dumps(key, ensure_ascii=False)}: {_indented(item, inner)}" for key, item in value.items())
    return "{\n" + ",\n".join(lines) + f"\n{margin}}}"
