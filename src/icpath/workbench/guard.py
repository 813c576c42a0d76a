"""Who may ask, and what a browser may do with the answer. The page shows private data."""

import secrets
from dataclasses import dataclass

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

MOST_BYTES = 2**21  # of a request: enough to regroup 100,000 short levels
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@dataclass(frozen=True)
class Guard:
    """The key leads every path. In a cookie, it would be sent to any other port of this machine too."""

    app: ASGIApp
    host: str
    key: str

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        status = self._refusal(scope)
        await (Response(status_code=status) if status else self.app)(scope, receive, with_headers)

    def _refusal(self, scope: Scope) -> int | None:
        headers, (_, key, *_) = Headers(scope=scope), f"{scope['path']}/".split("/")
        is_opened = scope["method"] == "GET" and headers.get("sec-fetch-dest") == "document"  # as by a link
        if not (
            secrets.compare_digest(key.encode(errors="replace"), self.key.encode())
            and headers.getlist("host") == [self.host]
            and headers.getlist("origin") in ([], [f"http://{self.host}"])
            and (is_opened or headers.get("sec-fetch-site", "none") in ("none", "same-origin"))
        ):
            return 403
        if "transfer-encoding" in headers:  # such a request does not tell its size
            return 411
        return 413 if int(headers.get("content-length", 0)) > MOST_BYTES else None
