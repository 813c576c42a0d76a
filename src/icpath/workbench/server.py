"""The workbench over HTTP, for this machine alone."""

import errno
import secrets
import socket
from collections.abc import Callable
from importlib import resources
from pathlib import PurePath

import msgspec
import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request as HttpRequest
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from icpath.errors import InputError
from icpath.workbench.api import Api, Request, warnings_by_request
from icpath.workbench.bench import Workbench
from icpath.workbench.guard import Guard

_HOST = "127.0.0.1"
_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


def listen(port: int) -> socket.socket:
    """On that port, or for 0 on any that is free."""
    try:
        listener = socket.create_server((_HOST, port))
    except OSError as error:
        cause = "is in use" if error.errno == errno.EADDRINUSE else f"cannot be used ({error.strerror})"
        raise InputError(f"Port {port} {cause}. Choose another, or leave out --port for any that is free.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # or each answer's body waits 40 ms
    return listener


def _application(bench: Workbench, key: str) -> Starlette:
    api = Api(bench)
    # The page's files are read here, once, so that no request ever names a path.
    files = {
        each.name: (each.read_bytes(), _TYPES[suffix])
        for each in resources.files(__package__).joinpath("page").iterdir()
        if (suffix := PurePath(each.name).suffix) in _TYPES
    }

    async def page(request: HttpRequest) -> Response:
        if (found := files.get(request.path_params.get("name", "index.html"))) is None:
            return Response(status_code=404)
        return Response(found[0], media_type=found[1])

    async def answer(request: HttpRequest) -> Response:
        if (action := request.path_params["action"]) not in api.handlers:
            return Response(status_code=404)
        try:
            asked = msgspec.json.decode(await request.body(), type=Request)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            return PlainTextResponse(f"The request cannot be read: {error}.", 400)
        return Response(
            msgspec.json.encode(await run_in_threadpool(api.answer, action, asked)), media_type="application/json"
        )

    async def failure(_: HttpRequest, error: Exception) -> Response:
        cause = f"{type(error).__name__}: {str(error)[:300]}"
        return PlainTextResponse(f"icpath failed with {cause}. This is a bug; the terminal shows where.", 500)

    routes = [Route(f"/{key}/", page), Route(f"/{key}/{{name}}", page)]
    routes.append(Route(f"/{key}/api/{{action}}", answer, methods=["POST"]))
    return Starlette(routes=routes, exception_handlers={Exception: failure})


def serve(bench: Workbench, listener: socket.socket, announce: Callable[[str], None]) -> None:
    """Until the process is told to stop. `announce` is given the page's address."""
    key, host = secrets.token_hex(24), f"{_HOST}:{listener.getsockname()[1]}".removesuffix(":80")
    config = uvicorn.Config(
        Guard(_application(bench, key), host, key),
        log_level="error",
        access_log=False,
        lifespan="off",
        ws="none",
        proxy_headers=False,
        server_header=False,
    )
    announce(f"http://{host}/{key}/")
    with warnings_by_request():
        uvicorn.Server(config).run([listener])
