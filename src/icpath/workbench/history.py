"""The versions of a model, kept in a folder beside the output so that they outlive the server. None is deleted."""

import hashlib
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import filelock
import msgspec
from msgspec.structs import replace

from icpath.errors import InputError, warn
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
    `set_aside` holds the lists of versions that others have taken the place of.
    """

    rows: str
    versions: tuple[str, ...]
    position: int = 0
    revision: int = 0
    saved: str = ""
    output: str = ""
    set_aside: tuple[tuple[str, ...], ...] = ()

    @property
    def all_versions(self) -> set[str]:
        return set(self.versions).union(*self.set_aside)


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The history at one moment. `latest` is the model after all the steps, also those that were undone.

    `set_aside` holds the last model of each other branch, by its version.
    """

    revision: int
    position: int
    start: AdditiveModel
    previous: AdditiveModel | None
    current: AdditiveModel
    latest: AdditiveModel
    set_aside: dict[str, AdditiveModel]

    @property
    def steps(self) -> list[list[Change]]:
        return self.steps_to(self.latest)

    def steps_to(self, model: AdditiveModel) -> list[list[Change]]:
        """What each refit recorded."""
        found: list[list[Change]] = []
        for change in model.changes[len(self.start.changes) :]:
            if change.step:
                found.append([])
            found[-1].append(change)
        return found


class History:
    """Each change is on disk before it is shown. The `digests` of the data and the `options` tell the rows apart."""

    def __init__(self, model_path: Path, output: Path, digests: Sequence[str], options: Sequence[str]) -> None:
        self.output, self.folder = output, output.with_name(output.name + ".workbench")
        self.start_path = self.folder / _START
        self._models: dict[str, AdditiveModel] = {}
        model, self._given = load(model_path), digest(model_path)
        self.folder.mkdir(mode=0o700, exist_ok=True)
        self._lock = filelock.FileLock(self.folder / _LOCK, timeout=0)
        try:
            self._lock.acquire()
        except filelock.Timeout:
            raise InputError(f"Another workbench is editing {output}. Stop it, or choose another output.") from None
        try:
            self._open(model, shlex.join([*digests, *options]))
        except BaseException:
            self._lock.release()
            raise

    def _open(self, model: RuleModel, rows: str) -> None:
        if old := self._read():
            self._journal = old
            if old.rows == rows and (fingerprint(model) == old.versions[0] or self._given == old.output):
                self.snapshot = self._snapshot(old)
                return
            if len(old.all_versions) > 1:
                raise InputError(
                    f"{self.folder} holds changes that were made {_difference(old.rows, rows)}. Give the same files "
                    "and options as then to go on with them. To start afresh, choose another output, or delete that "
                    "folder and with it those changes."
                )
            (self.folder / _JOURNAL).unlink()
        model.save(self.start_path)
        self._journal = _Journal(rows, (fingerprint(model),))
        self._write(self._journal)

    def _read(self) -> _Journal | None:
        path = self.folder / _JOURNAL
        if not path.exists():
            return None
        try:
            journal = msgspec.json.decode(path.read_bytes(), type=_Journal)
        except msgspec.DecodeError:
            journal = _Journal("", ())
        are_named = all(re.fullmatch(_VERSION, version) for version in journal.all_versions)
        if not (are_named and all(journal.set_aside) and 0 <= journal.position < len(journal.versions)):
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
        at = journal.position
        start, current, latest = (self._model(journal.versions[place]) for place in (0, at, -1))
        previous = self._model(journal.versions[at - 1]) if at else None
        set_aside = {branch[-1]: self._model(branch[-1]) for branch in journal.set_aside}
        return Snapshot(journal.revision, at, start, previous, current, latest, set_aside)

    def _write(self, journal: _Journal) -> None:
        snapshot = self._snapshot(journal)
        with replacing(self.folder / _JOURNAL) as stream:
            stream.write(msgspec.json.encode(journal))
        self._journal, self.snapshot = journal, snapshot

    def branch(self, after: int, models: list[AdditiveModel], position: int, *, supersedes: bool = False) -> None:
        """Put these models in the place of all that followed the position `after`, which are set aside.

        There is no need for that if the new ones record all that the old ones did, and so `supersedes` them.
        """
        versions = [fingerprint(RuleModel(model)) for model in models]
        for version, model in zip(versions, models, strict=True):
            RuleModel(model).save(self.folder / f"{version}.json")
            self._models[version] = model
        self._follow((*self._journal.versions[: after + 1], *versions), position, supersedes=supersedes)

    def bring_back(self, last: str) -> None:
        """The branch that was set aside with this last version changes places with the present one."""
        for versions in self._journal.set_aside:
            if versions[-1] == last:
                return self._follow(versions, len(versions) - 1)
        raise InputError("No such steps are set aside.")

    def _follow(self, versions: tuple[str, ...], position: int, *, supersedes: bool = False) -> None:
        journal = self._journal
        others = journal.set_aside if supersedes else (*journal.set_aside, journal.versions)
        set_aside = tuple(branch for branch in others if branch != versions[: len(branch)])
        self._write(
            replace(journal, versions=versions, position=position, revision=journal.revision + 1, set_aside=set_aside)
        )

    def go_to(self, position: int) -> None:
        if not 0 <= position < len(self._journal.versions):
            raise InputError(f"There is nothing to {'undo' if position < 0 else 'redo'}.")
        self._follow(self._journal.versions, position)

    def save(self, finished: AdditiveModel) -> None:
        """`finished` is the current model as it goes into the output. What another has written there is kept."""
        journal = self._journal
        if self.output.is_file() and digest(self.output) not in (journal.output, self._given):
            copy = self.folder / f"replaced-{digest(self.output)[:8]}.json"
            with replacing(copy) as stream:
                stream.write(self.output.read_bytes())
            warn(f"{self.output} held something that was not saved from this history. That is now in {copy}.")
        RuleModel(finished).save(self.output)
        self._write(replace(journal, saved=journal.versions[journal.position], output=digest(self.output)))

    @property
    def is_saved(self) -> bool:
        journal = self._journal
        is_same = journal.saved == journal.versions[journal.position]
        return is_same and self.output.is_file() and digest(self.output) == journal.output

    def close(self) -> None:
        """A history without a change leaves nothing behind."""
        self._lock.release()
        if len(self._journal.all_versions) == 1:
            for name in (_JOURNAL, _START, _LOCK):
                (self.folder / name).unlink(missing_ok=True)
            with suppress(OSError):  # it may hold a copy of what a save replaced
                self.folder.rmdir()


def _difference(old_rows: str, new_rows: str) -> str:
    """How a history's start differs from the one that is asked for."""
    old, new = (re.sub(f"{_VERSION} ?", "", rows) for rows in (old_rows, new_rows))
    if old != new:
        return f"with {old}" if old else f"without {new}"
    return "to another model" if old_rows == new_rows else "on other rows"
