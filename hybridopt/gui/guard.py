"""Keeps other web sites out. A browser lets any of them send requests to a loopback address."""

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

HOST_NAMES = "127.0.0.1", "localhost"
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:; "  # as figures need
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_REFUSAL = (
    "hybridopt answers its own page only. Type its address into the address bar.\n请在地址栏中直接输入网址。"
)


class SameOriginOnly:
    """Refuses whatever another origin sent, and every websocket, since the page uses none."""

    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        if scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        elif scope["type"] == "http" and _is_foreign(Headers(scope=scope)):
            await PlainTextResponse(_REFUSAL, 403)(scope, receive, send_with_headers)
        else:
            await self.app(scope, receive, send_with_headers)


def _is_foreign(headers: Headers) -> bool:
    own = f"http://{headers.get('host')}"
    from_elsewhere = headers.get("sec-fetch-site", "none") not in ("none", "same-origin")
    return from_elsewhere or headers.get("origin", own) != own
