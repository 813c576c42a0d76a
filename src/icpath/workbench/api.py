"""The page's requests, and their answers."""

import functools
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Annotated, Any

import msgspec

from icpath.errors import DataWarning, InputError
from icpath.workbench.bench import Workbench
from icpath.workbench.downloads import download
from icpath.workbench.history import Snapshot
from icpath.workbench.views.cases import case_view
from icpath.workbench.views.decisions import comparison_view, cutoff_view
from icpath.workbench.views.feature_view import feature_view
from icpath.workbench.views.lines import table_view
from icpath.workbench.views.overview import overview
from icpath.workbench.views.reviewing import Ranking, findings_view

_STALE = "The model was changed in another tab, so nothing was done."
_warnings: ContextVar[list[str] | None] = ContextVar("warnings", default=None)


class Request(msgspec.Struct, forbid_unknown_fields=True, rename="camel"):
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
    typed: dict[str, str] = {}
    dialect: str | None = None


@contextmanager
def warnings_by_request() -> Iterator[None]:
    """Send each `DataWarning` to the request that caused it. `catch_warnings` alone would mix up the threads."""
    show = warnings.showwarning

    def collect(message: Warning | str, category: type[Warning], *where: Any, **more: Any) -> None:
        if (own := _warnings.get()) is not None and issubclass(category, DataWarning):
            own.append(str(message))
        else:
            show(message, category, *where, **more)

    with warnings.catch_warnings():
        warnings.simplefilter("always", DataWarning)
        warnings.showwarning = collect
        yield


Handler = Callable[[Workbench, Snapshot, Request], Any]


def _changing(action: Callable[[Workbench, Request], None]) -> Handler:
    def handler(bench: Workbench, _: Snapshot, request: Request) -> dict[str, Any]:
        action(bench, request)
        return overview(bench, bench.history.snapshot)

    return handler


class Api:
    def __init__(self, bench: Workbench) -> None:
        self._with_horizon, ranking = functools.lru_cache(maxsize=4)(bench.with_horizon), Ranking(bench)
        changing, reviewing, free = threading.Lock(), threading.Lock(), nullcontext()
        # A report silences warnings while it is written, so no change may be made meanwhile.
        self.handlers: dict[str, tuple[AbstractContextManager[Any], Handler]] = {
            "state": (changing, lambda bench, now, _: overview(bench, now)),
            "change": (
                changing,
                _changing(lambda bench, of: bench.change(of.edits, of.freeze, of.reason, of.max_rules)),
            ),
            "reason": (changing, _changing(lambda bench, of: bench.give_reason(of.number, of.reason))),
            "go": (changing, _changing(lambda bench, of: bench.history.go_to(of.number))),
            "bring": (changing, _changing(lambda bench, of: bench.history.bring_back(of.name))),
            "save": (changing, _changing(lambda bench, _: bench.save())),
            "download": (changing, lambda bench, now, of: download(bench, now, of.name, of.dialect)),
            "feature": (free, lambda bench, now, of: feature_view(bench, now, of.name, of.prediction)),
            "table": (free, lambda bench, now, _: table_view(bench, now.current)),
            "cutoff": (free, lambda bench, now, of: cutoff_view(bench, now, of.cutoff, of.prediction)),
            "case": (free, lambda bench, now, of: case_view(bench, now, of.number, of.typed, of.prediction, of.cutoff)),
            "comparison": (reviewing, lambda bench, now, _: comparison_view(bench, now)),
            "findings": (reviewing, lambda bench, now, _: findings_view(bench, now)),
            "ranking": (reviewing, lambda _, now, __: ranking.advance(now)),
        }

    def answer(self, action: str, request: Request) -> dict[str, Any]:
        """A `result` and its `warnings`, or a `refusal`. Nothing is done for a page that shows an older model."""
        (lock, handler), own = self.handlers[action], list[str]()
        token = _warnings.set(own)
        try:
            with lock:
                bench = self._with_horizon(request.horizon)
                now = bench.history.snapshot
                if action != "state" and request.revision != now.revision:
                    return {"refusal": _STALE, "isStale": True}
                return {"result": handler(bench, now, request), "warnings": list(dict.fromkeys(own))}
        except (InputError, ImportError) as error:
            return {"refusal": str(error)}
        except OSError as error:
            return {"refusal": f"{error.filename}: {error.strerror}." if error.filename else str(error)}
        except MemoryError:
            return {"refusal": "There is not enough memory for that."}
        finally:
            _warnings.reset(token)
