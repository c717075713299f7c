"""The faulty proxy, on a Unix socket as the provider needs, and with LXD's form of errors."""

import json

from fakes.proxy import Proxy
from fakes.wire import Connection, Reply

CREATE = "POST /1.0/instances"
START_OR_STOP = "PUT /1.0/instances/*/state"
WAIT = "GET /1.0/operations/*/wait"


def error_reply(text, status, http_status=None):
    envelope = {"type": "error", "error": text, "error_code": status, "metadata": None}
    return Reply(json.dumps(envelope), http_status or status, "application/json")


class Front(Proxy):
    """`around(request, forward)` gives each reply. A test may replace it, to change what either side sees."""

    def __init__(self, upstream, socket):
        super().__init__(upstream)
        self.socket = str(socket)
        self.around = lambda request, forward: forward(request)

    def start(self):
        async def listen():
            self._local = await self._loop.create_unix_server(
                lambda: Connection(self._on_request, self._open), self.socket
            )

        super().start()
        self._await(listen())
        return self

    def stop(self):
        self._in_loop(self._local.close)
        super().stop()

    def authenticate(self, request):
        pass

    def perform(self, request):
        if self.is_revoked("*"):
            return error_reply("not authorized", 403)
        return self.around(request, super().perform)

    def render_refusal(self, request, refusal):
        return error_reply(refusal.message, refusal.status or 400)

    def before_next_create(self, change):
        """Calls change with the body, which it may alter."""
        changes, inner = [change], self.around

        def around(request, forward):
            if request.action == CREATE and changes:
                body = json.loads(request.body)
                changes.pop()(body)
                request.body = json.dumps(body).encode()
            return inner(request, forward)

        self.around = around
