"""What every request must pass, and the headers on every answer.

The token is the first part of every path. A cookie would do less: browsers send those to every port of a host.
"""

import hmac

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "connect-src 'self'",
    "img-src 'self' blob:",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
)
_HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Permissions-Policy": "camera=(self), microphone=()",
}


class Guard:
    def __init__(self, app: ASGIApp, port: int, token: str) -> None:
        self._app, self._root = app, f"/{token}"
        self._hosts = {name if port == 80 else f"{name}:{port}" for name in ("127.0.0.1", "localhost")}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await self._choose(scope)({**scope, "root_path": self._root}, receive, send_guarded)

    def _choose(self, scope: Scope) -> ASGIApp:
        headers = Headers(scope=scope)
        host, path = headers.get("host"), scope["path"]
        # A foreign name that resolves to loopback would make a stranger's page our own origin.
        if host not in self._hosts:
            return PlainTextResponse("The console answers only at the address that kofn console printed.", 403)
        if headers.get("origin") not in (None, f"http://{host}"):
            return PlainTextResponse("The console takes no requests from other sites.", 403)
        if not hmac.compare_digest("/".join(path.split("/")[:2]).encode(), self._root.encode()):
            return PlainTextResponse("Open the whole address that kofn console printed; it ends in a token.", 403)
        return RedirectResponse(f"{self._root}/") if path == self._root else self._app
