"""The versions of a model, kept in a folder beside the output so that they outlive the server."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

import filelock
import msgspec
from msgspec.structs import replace

from icpath.errors import InputError
from icpath.model.additive import AdditiveModel
from icpath.model.records import Change
from icpath.rule_model import RuleModel, fingerprint, load, unwrap
from icpath.tables.output import replacing

_START, _JOURNAL, _LOCK = "start.json", "history.json", "lock"
_VERSION = r"[0-9a-f]{64}"


def digest(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


class _Journal(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """`versions` are checksums of models, led by the starting one, and `position` is the place of the current one.

    `revision` counts the writes. `saved` is the version that was last saved, and `output` the digest of that file.
    """

    rows: str
    versions: tuple[str, ...]
    position: int = 0
    revision: int = 0
    saved: str = ""
    output: str = ""


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The history at one moment. `latest` is the model after all the steps, also those that were undone."""

    revision: int
    position: int
    start: AdditiveModel
    previous: AdditiveModel | None
    current: AdditiveModel
    latest: AdditiveModel

    @property
    def steps(self) -> list[list[Change]]:
        """What each refit recorded."""
        found: list[list[Change]] = []
        for change in self.latest.changes[len(self.start.changes) :]:
            found += [[]] * bool(change.step)
            found[-1].append(change)
        return found


class History:
    """Each change is on disk before it is shown. `rows` tells the data apart from any other."""

    def __init__(self, model_path: Path, output: Path, rows: str) -> None:
        self.output, self.folder = output, output.with_name(output.name + ".workbench")
        self.start_path = self.folder / _START
        self._models: dict[str, AdditiveModel] = {}
        model = load(model_path)
        self.folder.mkdir(mode=0o700, exist_ok=True)
        self._lock = filelock.FileLock(self.folder / _LOCK, timeout=0)
        try:
            self._lock.acquire()
        except filelock.Timeout:
            raise InputError(f"Another workbench is editing {output}. Stop it, or choose another output.") from None
        try:
            self._open(model, digest(model_path), rows)
        except BaseException:
            self._lock.release()
            raise

    def _open(self, model: RuleModel, file: str, rows: str) -> None:
        if old := self._read():
            self._journal = old
            if old.rows == rows and (fingerprint(model) == old.versions[0] or file == old.output):
                self.snapshot = self._snapshot(old)
                return
            if old.position and not self.is_saved:
                raise InputError(
                    f"{self.folder} holds unsaved changes to another model, or on other rows. Give the same files "
                    "and options as before to go on with them. Otherwise delete that folder, or choose another output."
                )
            (self.folder / _JOURNAL).unlink()
        model.save(self.start_path)
        self._journal = _Journal(rows, (fingerprint(model),))
        self._models = {fingerprint(model): unwrap(model)}
        self._write(self._journal)

    def _read(self) -> _Journal | None:
        if not (path := self.folder / _JOURNAL).exists():
            return None
        try:
            journal = msgspec.json.decode(path.read_bytes(), type=_Journal)
        except msgspec.DecodeError:
            journal = _Journal("", ())
        if not 0 <= journal.position < len(journal.versions) or not all(
            re.fullmatch(_VERSION, version) for version in journal.versions
        ):
            raise InputError(f"{path} is damaged. Delete its folder to start afresh, or choose another output.")
        return journal

    def _model(self, version: str) -> AdditiveModel:
        if version not in self._models:
            is_start = version == self._journal.versions[0]
            self._models[version] = unwrap(load(self.start_path if is_start else self.folder / f"{version}.json"))
        return self._models[version]

    def model_at(self, position: int) -> AdditiveModel:
        return self._model(self._journal.versions[position])

    def _snapshot(self, journal: _Journal) -> Snapshot:
        at, versions = journal.position, journal.versions
        start, current, latest = (self._model(versions[place]) for place in (0, at, -1))
        return Snapshot(journal.revision, at, start, self._model(versions[at - 1]) if at else None, current, latest)

    def _write(self, journal: _Journal) -> None:
        snapshot = self._snapshot(journal)
        with replacing(self.folder / _JOURNAL) as stream:
            stream.write(msgspec.json.encode(journal))
        self._journal, self.snapshot = journal, snapshot
        self._models = {version: own for version, own in self._models.items() if version in journal.versions}
        for path in self.folder.glob("*.json"):
            if re.fullmatch(_VERSION, path.stem) and path.stem not in journal.versions:
                path.unlink()

    def branch(self, after: int, models: list[AdditiveModel], position: int) -> None:
        """Put these models in the place of all that followed the position `after`."""
        versions = [fingerprint(RuleModel(model)) for model in models]
        for version, model in zip(versions, models, strict=True):
            RuleModel(model).save(self.folder / f"{version}.json")
            self._models[version] = model
        journal, kept = self._journal, self._journal.versions[: after + 1]
        self._write(replace(journal, versions=(*kept, *versions), position=position, revision=journal.revision + 1))

    def go_to(self, position: int) -> None:
        if not 0 <= position < len(self._journal.versions):
            raise InputError(f"There is nothing to {'undo' if position < 0 else 'redo'}.")
        self._write(replace(self._journal, position=position, revision=self._journal.revision + 1))

    def save(self, finished: AdditiveModel) -> None:
        """`finished` is the current model as it goes into the output."""
        RuleModel(finished).save(self.output)
        journal = self._journal
        self._write(replace(journal, saved=journal.versions[journal.position], output=digest(self.output)))

    @property
    def is_saved(self) -> bool:
        journal = self._journal
        is_same = journal.saved == journal.versions[journal.position]
        return is_same and self.output.is_file() and digest(self.output) == journal.output

    def close(self) -> None:
        """A history without a change leaves nothing behind."""
        self._lock.release()
        if len(self._journal.versions) == 1:
            for name in (_JOURNAL, _START, _LOCK):
                (self.folder / name).unlink(missing_ok=True)
            if self.folder.is_dir() and not any(self.folder.iterdir()):
                self.folder.rmdir()
