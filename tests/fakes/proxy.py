"""A real server behind the faults and counts of a fake."""

import socket
import threading
from collections.abc import Callable
from http.client import HTTPConnection, HTTPException
from typing import Any
from urllib.parse import urlsplit

from .cloud import FakeCloud, Refusal
from .faults import Fault
from .wire import Reply, Request

PATIENCE = 600  # Seconds. A server may hold a request while it works.
PER_CONNECTION = {"connection", "keep-alive", "content-length", "transfer-encoding", "expect"}


class Proxy(FakeCloud):
    """`with Proxy("http://127.0.0.1:5000") as proxy:` serves that server at `proxy.url`. A path names a unix socket.

    Actions are "METHOD /path", as in `proxy.drop_next_reply("POST /v2.1/*servers")`. The Host header is passed on, so
    signatures hold, and links that the server builds from it lead back here. A subclass may override `action_of`;
    `perform`, to rewrite a request or a reply; and `render_refusal`, to give injected errors the server's own form.
    """

    def __init__(self, upstream: str, port: int = 0, **settings: Any) -> None:
        super().__init__(port, **settings)
        self._upstream = upstream
        self._stopped = False

    def action_of(self, request: Request) -> str:
        return f"{request.method} {request.path}"

    def authenticate(self, request: Request) -> None:
        if self.is_revoked("*"):
            raise Refusal("Unauthorized", "The credentials are not valid.", 401)

    def perform(self, request: Request) -> Reply:
        """Runs on a thread of its own, without the lock."""
        target = f"{request.path}?{request.query}" if request.query else request.path
        headers = {name: value for name, value in request.headers.items() if name not in PER_CONNECTION}
        connection = HTTPConnection("localhost")
        try:
            connection.sock = self._connect()
            connection.request(request.method, target, request.body or None, headers)
            response = connection.getresponse()
            kept = {k: v for k, v in response.getheaders() if k.lower() not in PER_CONNECTION | {"content-type"}}
            return Reply(response.read(), response.status, response.getheader("Content-Type", "text/plain"), kept)
        except (OSError, HTTPException) as error:
            return Reply(f"{self._upstream}: {error!r}", 502, "text/plain")
        finally:
            connection.close()

    def render_refusal(self, request: Request, refusal: Refusal) -> Reply:
        return Reply(str(refusal), refusal.status or 400, "text/plain")

    def stop(self) -> None:
        with self.lock:
            self._stopped = True
        super().stop()

    def _connect(self) -> socket.socket:
        if not self._upstream.startswith("/"):
            url = urlsplit(self._upstream)
            return socket.create_connection((url.hostname, url.port or 80), PATIENCE)
        local = socket.socket(socket.AF_UNIX)
        local.settimeout(PATIENCE)
        try:
            local.connect(self._upstream)
        except OSError:
            local.close()
            raise
        return local

    def _apply_then(self, request: Request, fault: Fault | None, then: Callable[[Reply], None]) -> None:
        def forward() -> None:
            reply = self._answer(request, fault)
            with self.lock:
                if not self._stopped:
                    self._loop.call_soon_threadsafe(then, reply)

        threading.Thread(target=forward, daemon=True).start()
