"""The page's requests, and their answers."""

import functools
import threading
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Annotated, Any

import msgspec

from icpath.editing.edits.files import RefitCall, edit_from
from icpath.errors import DataWarning, InputError
from icpath.workbench.bench import Workbench
from icpath.workbench.downloads import download
from icpath.workbench.history import Snapshot
from icpath.workbench.views.alternatives import alternatives_view
from icpath.workbench.views.cases import case_view
from icpath.workbench.views.decisions import comparison_view, cutoff_view
from icpath.workbench.views.feature_view import feature_view
from icpath.workbench.views.lines import table_view
from icpath.workbench.views.overview import overview
from icpath.workbench.views.reviewing import ColumnRanking, findings_view

_STALE = "The model was changed in another tab, so nothing was done."
_warnings: ContextVar[list[str] | None] = ContextVar("warnings", default=None)


class Question(msgspec.Struct, forbid_unknown_fields=True, rename="camel"):
    """Each request reads the fields that it needs. `revision` is that of the history which the page shows.

    `horizon` is one that the page shows beside the model's own.
    """

    revision: int = -1
    horizon: float | None = None
    edits: list[dict[str, Any]] = []
    freeze: bool = False
    reason: Annotated[str, msgspec.Meta(max_length=2000)] = ""
    max_rules: int | None = None
    number: int = 0
    name: str = ""
    prediction: Annotated[int, msgspec.Meta(ge=0)] = 0
    cutoff: float | None = None
    accept: float | None = None
    tolerance: float = 0.0
    typed: dict[str, str] = {}
    dialect: str | None = None


@contextmanager
def warnings_by_request() -> Iterator[None]:
    """Send each `DataWarning` to the request that caused it. `catch_warnings` alone would mix up the threads."""
    show = warnings.showwarning

    def collect(message: Warning | str, category: type[Warning], *where: Any, **more: Any) -> None:
        own = _warnings.get()
        if own is not None and issubclass(category, DataWarning):
            own.append(str(message))
        else:
            show(message, category, *where, **more)

    with warnings.catch_warnings():
        warnings.simplefilter("always", DataWarning)
        warnings.showwarning = collect
        yield


class Api:
    def __init__(self, bench: Workbench) -> None:
        self._with_horizon, self._ranking = functools.lru_cache(maxsize=4)(bench.with_horizon), ColumnRanking(bench)
        # Each action's lock. A report or a search silences warnings, so no change may be made meanwhile.
        changing = ["state", "change", "reason", "go", "bring", "save", "download", "alternatives"]
        self.locks: dict[str, AbstractContextManager[Any]] = {
            **dict.fromkeys(changing, threading.Lock()),
            **dict.fromkeys(["comparison", "findings", "ranking"], threading.Lock()),
            **dict.fromkeys(["feature", "table", "cutoff", "case"], nullcontext()),
        }

    def _result(self, bench: Workbench, now: Snapshot, action: str, asked: Question) -> Any:
        """A view of the history as it is `now`, or the overview after any change to it."""
        match action:
            case "feature":
                return feature_view(bench, now, asked.name, asked.prediction)
            case "table":
                return table_view(bench, now.current)
            case "cutoff":
                return cutoff_view(bench, now, asked.cutoff, asked.prediction)
            case "case":
                return case_view(bench, now, asked.number, asked.typed, asked.prediction, asked.cutoff)
            case "comparison":
                return comparison_view(bench, now)
            case "findings":
                return findings_view(bench, now.current)
            case "ranking":
                return self._ranking.advance(now.current)
            case "alternatives":
                options = {"accept": asked.accept, "cutoff": asked.cutoff, "tolerance": asked.tolerance}
                return alternatives_view(bench, now.current, asked.name or None, **options)
            case "download":
                return download(bench, now, asked.name, asked.dialect)
            case "change":
                bench.change(RefitCall(tuple(map(edit_from, asked.edits)), asked.freeze, asked.reason, asked.max_rules))
            case "reason":
                bench.give_reason(asked.number, asked.reason)
            case "go":
                bench.history.go_to(asked.number)
            case "bring":
                bench.history.bring_back(asked.name)
            case "save":
                bench.history.save(bench.finished(now.current))
        return overview(bench, bench.history.snapshot)

    def answer(self, action: str, asked: Question) -> dict[str, Any]:
        """A `result` and its `warnings`, or a `refusal`. Nothing is done for a page that shows an older model."""
        own = list[str]()
        token = _warnings.set(own)
        try:
            with self.locks[action]:
                bench = self._with_horizon(asked.horizon)
                now = bench.history.snapshot
                if action != "state" and asked.revision != now.revision:
                    return {"refusal": _STALE, "isStale": True}
                return {"result": self._result(bench, now, action, asked), "warnings": list(dict.fromkeys(own))}
        except (InputError, ImportError) as error:
            return {"refusal": str(error)}
        except OSError as error:
            return {"refusal": f"{error.filename}: {error.strerror}." if error.filename else str(error)}
        except MemoryError:
            return {"refusal": "There is not enough memory for that."}
        finally:
            _warnings.reset(token)
