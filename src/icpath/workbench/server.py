"""The workbench over HTTP, for this machine alone."""

import errno
import secrets
import socket
from collections.abc import Callable
from pathlib import Path

import msgspec
import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from icpath.errors import InputError
from icpath.workbench.api import Api, Question, warnings_by_request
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

    async def answer(request: Request) -> Response:
        action = request.path_params["action"]
        if action not in api.locks:
            return Response(status_code=404)
        try:
            asked = msgspec.json.decode(await request.body(), type=Question)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            return PlainTextResponse(f"The request cannot be read: {error}.", 400)
        found = await run_in_threadpool(api.answer, action, asked)
        return Response(msgspec.json.encode(found), media_type="application/json")

    async def failure(_: Request, error: Exception) -> Response:
        cause = f"{type(error).__name__}: {str(error)[:300]}"
        return PlainTextResponse(f"icpath failed with {cause}. This is a bug; the terminal shows where.", 500)

    routes = [Route(f"/{key}/api/{{action}}", answer, methods=["POST"])]
    # The page's files are read here, once, so that no request ever names a path.
    for file in Path(__file__).with_name("page").iterdir():
        if file.suffix in _TYPES:
            content = Response(file.read_bytes(), media_type=_TYPES[file.suffix])
            routes.append(Route(f"/{key}/{file.name.removesuffix('index.html')}", content, methods=["GET"]))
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
