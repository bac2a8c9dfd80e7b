"""Closes Gradio's ways to files, which the Space does not use.

Gradio keeps all visitors' uploads in one cache, serves it to anyone who has the address, and
fetches any URL that an input passes off as a file. Here a file travels within its request.
"""

import json

from starlette.requests import Request
from starlette.responses import JSONResponse

import limits

_ROUTES = ("queue/join", "queue/data", "heartbeat/", "cancel", "startup-events", "app_id", "info")
_MOST_BYTES = 2 * limits.MEGABYTES * 10**6  # base64 adds a third


class Guard:
    """ASGI middleware."""

    def __init__(self, app):
        self.app = app

    async def __call__(self, scope, receive, send):
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        _, is_api, route = scope["path"].partition("/gradio_api/")
        if is_api and not route.startswith(_ROUTES):
            return await _refusal(404, "There is no such route here.")(scope, receive, send)
        body = bytearray()
        async for chunk in Request(scope, receive).stream():
            body += chunk
            if len(body) > _MOST_BYTES:
                problem = f"The limit is {limits.MEGABYTES} MB of files."
                return await _refusal(413, problem)(scope, receive, send)
        try:
            json.loads(body or "null", object_hook=_without_a_path)
        except (ValueError, RecursionError):
            return await _refusal(400, "Send JSON that names no path.")(scope, receive, send)
        unread = [{"type": "http.request", "body": bytes(body)}]

        async def replay():
            return unread.pop() if unread else await receive()

        return await self.app(scope, replay, send)


def _without_a_path(value):
    if "path" in value:
        raise ValueError
    return value


def _refusal(status, message):
    return JSONResponse({"detail": message}, status)
