"""What every fake cloud has: a server on loopback, counts of calls, keys and faults."""

import asyncio
import functools
import json
import random
import socket
import ssl
import threading
import time
import traceback
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Coroutine
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

import uvloop

from .faults import Effect, Fault, names
from .wire import Connection, Reply, Request

CONTROL_PATH = "/_control/"

P = ParamSpec("P")
R = TypeVar("R")
Cloud = TypeVar("Cloud", bound="FakeCloud")


class Refusal(Exception):
    """An error that the cloud answers with. Without a status, the cloud picks its usual one for the code."""

    def __init__(self, code: str, message: str, status: int | None = None, retry_after: int | None = None) -> None:
        super().__init__(f"{code}: {message}")
        self.code = code
        self.message = message
        self.status = status
        self.retry_after = retry_after


def control(method: Callable[Concatenate[Cloud, P], R]) -> Callable[Concatenate[Cloud, P], R]:
    """Marks a method for tests: it is safe from any thread, and is also served at POST /_control/NAME."""

    @functools.wraps(method)
    def locked(self: Cloud, /, *args: P.args, **kwargs: P.kwargs) -> R:
        with self.lock:
            return method(self, *args, **kwargs)

    locked.__dict__["is_control"] = True
    return locked


class FakeCloud(ABC):
    """Serves from a thread of its own between `start` and `stop`, or inside a `with` block.

    A cloud supplies the four abstract methods, which run under `lock`.
    """

    SETTINGS: tuple[str, ...] = ("latency", "keep_requests", "tls")

    def __init__(self, port: int = 0, **settings: Any) -> None:
        self.latency = 0.0  # Seconds from a call taking effect to its reply.
        self.keep_requests = True
        self.tls: ssl.SSLContext | None = None  # Heeded when the cloud comes up.
        self.lock = threading.RLock()
        self.calls: Counter[str] = Counter()  # By action, whatever became of them.
        self.errors: Counter[str] = Counter()  # By code.
        self.connections = 0  # Ever accepted.
        self.port = port
        self._requests: list[Request] = []
        self._revoked: set[str] = set()
        self._faults: list[Fault] = []
        self._loss: tuple[float, random.Random, list[str] | None] | None = None
        self._clock_offset = 0.0
        self._open: set[Connection] = set()
        self._bugs: list[str] = []
        self.configure(**settings)

    @abstractmethod
    def action_of(self, request: Request) -> str:
        """The name by which faults and counts know the request."""

    @abstractmethod
    def authenticate(self, request: Request) -> None:
        """Raises a Refusal unless the request's key is good; see `is_revoked`."""

    @abstractmethod
    def perform(self, request: Request) -> Reply:
        """Does what the request asks, or raises a Refusal."""

    @abstractmethod
    def render_refusal(self, request: Request, refusal: Refusal) -> Reply:
        """The error as the cloud would write it."""

    # Running

    @property
    def url(self) -> str:
        return f"{'https' if self.tls else 'http'}://127.0.0.1:{self.port}"

    def start(self) -> Self:
        # This socket never listens. It keeps the port ours while the cloud is down.
        self._port_holder = socket.socket()
        self._port_holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._port_holder.bind(("127.0.0.1", self.port))
        self.port = self._port_holder.getsockname()[1]
        self._loop = uvloop.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name=type(self).__name__, daemon=True)
        self._thread.start()
        self.come_up()
        return self

    def stop(self) -> None:
        """Fails if the fake itself raised while serving, so that its bugs are not taken for a cloud's faults."""
        self.go_down()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        self._port_holder.close()
        if self._bugs:
            raise RuntimeError(f"the fake failed while serving:\n{self._bugs[0]}")

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def go_down(self) -> None:
        """Closes every connection and refuses new ones, until `come_up`."""

        async def close() -> None:
            self._server.close()
            await asyncio.sleep(0)  # Lets connections that were just accepted announce themselves.
            for connection in list(self._open):
                connection.abort()
            await asyncio.sleep(0)

        self._await(close())

    def come_up(self) -> None:
        def accept() -> Connection:
            self.connections += 1
            return Connection(self._on_request, self._open)

        async def listen() -> None:
            self._server = await self._loop.create_server(accept, "127.0.0.1", self.port, backlog=4096, ssl=self.tls)

        self._await(listen())

    def _await(self, work: Coroutine[Any, Any, None]) -> None:
        asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def _in_loop(self, step: Callable[[], None]) -> None:
        async def run() -> None:
            step()

        self._await(run())

    # Settings, time, keys and counts

    @control
    def configure(self, **settings: Any) -> None:
        """Changes any of SETTINGS, as the constructor's keywords do."""
        for name, value in settings.items():
            if name not in self.SETTINGS:
                raise TypeError(f"unknown setting {name}; there are {', '.join(self.SETTINGS)}")
            setattr(self, name, value)

    def now(self) -> float:
        return time.time() + self._clock_offset

    @control
    def advance_clock(self, seconds: float) -> None:
        self._clock_offset += seconds

    @control
    def revoke_key(self, key: str = "*") -> None:
        """Refuses one key, or by default all."""
        self._revoked.add(key)

    @control
    def restore_key(self, key: str = "*") -> None:
        self._revoked.discard(key)

    def is_revoked(self, key: str) -> bool:
        return key in self._revoked or "*" in self._revoked

    @control
    def count(self, action: str | None = None) -> int:
        """How many calls have arrived, for one action or for all."""
        return sum(count for name, count in self.calls.items() if names(action or "*", name))

    @control
    def requests(self, action: str | None = None) -> list[Request]:
        return [request for request in self._requests if names(action or "*", request.action)]

    @control
    def statistics(self) -> dict[str, Any]:
        """cpu_seconds is the whole process's, by which a benchmark tells whether the fake was its bottleneck."""
        return {
            "calls": dict(self.calls),
            "errors": dict(self.errors),
            "connections": self.connections,
            "cpu_seconds": time.process_time(),
        }

    # Faults. Each strikes the next `times` calls of an action: see Fault.

    @control
    def fail_next(
        self,
        action: str,
        code: str,
        times: int | None = 1,
        *,
        message: str = "An injected fault.",
        status: int | None = None,
        retry_after: int | None = None,
        applied: bool = False,
    ) -> Fault:
        """Answers with an error. With `applied`, the call takes effect all the same."""

        def effect(fault: Fault, connection: Connection, request: Request) -> None:
            refusal = self._refuse(request, Refusal(code, message, status, retry_after))
            if applied:
                self._apply_then(request, fault, lambda reply: self._send(connection, refusal))
            else:
                self._send(connection, refusal)

        return self._plan(action, times, effect)

    @control
    def echo_next_request(self, action: str, code: str, times: int | None = 1, *, status: int | None = None) -> Fault:
        """Answers with an error that quotes the request: its headers and its body, decoded and as sent."""

        def effect(fault: Fault, connection: Connection, request: Request) -> None:
            # The longest values come first, so that they outlast a client that cuts the message short.
            values = sorted([*request.form.values(), *request.headers.values()], key=len, reverse=True)
            message = f"Invalid request: {' '.join(values)} {request.body.decode(errors='replace')}"
            self._send(connection, self._refuse(request, Refusal(code, message, status)))

        return self._plan(action, times, effect)

    @control
    def answer_next(
        self, action: str, body: str, times: int | None = 1, *, status: int = 200, headers: dict[str, str] | None = None
    ) -> Fault:
        """Answers with any text, as a proxy might. The call takes no effect."""
        reply = Reply(body, status, "text/html", headers or {})
        return self._plan(action, times, lambda fault, connection, request: self._send(connection, reply))

    @control
    def drop_next_reply(self, action: str, times: int | None = 1) -> Fault:
        """The call takes effect and the connection closes. On a reused connection, libcurl then resends by itself."""
        return self._spoil(action, times, lambda fault, connection, reply: connection.close())

    @control
    def cut_next_reply(self, action: str, times: int | None = 1) -> Fault:
        """The call takes effect and the connection closes half way through the reply."""
        return self._spoil(action, times, lambda fault, connection, reply: connection.send_cut(reply))

    @control
    def endless_next_reply(self, action: str, times: int | None = 1) -> Fault:
        """The call takes effect and the reply never ends."""
        return self._spoil(action, times, lambda fault, connection, reply: connection.send_endless(reply))

    @control
    def withhold_next_reply(self, action: str, times: int | None = 1) -> Fault:
        """The call takes effect and its reply waits for `release`."""
        return self._spoil(action, times, lambda fault, connection, reply: fault.hold(lambda: connection.send(reply)))

    @control
    def land_next_late(
        self, action: str, times: int | None = 1, *, after: float | None = None, disconnect: bool = False
    ) -> Fault:
        """The call takes effect only on `release`, or `after` seconds, even if the caller has gone by then."""

        def effect(fault: Fault, connection: Connection, request: Request) -> None:
            def land() -> None:
                self._apply_then(request, fault, connection.send)

            if disconnect:
                connection.close()
            if after is None:
                fault.hold(land)
            else:
                self._loop.call_later(after, land)

        return self._plan(action, times, effect)

    @control
    def hang_next(self, action: str, times: int | None = 1) -> Fault:
        """The call takes no effect and gets no answer; `release` closes its connection."""
        return self._plan(action, times, lambda fault, connection, request: fault.hold(connection.close))

    @control
    def lose_replies(self, share: float, seed: int = 0, actions: list[str] | None = None) -> None:
        """From now on, drops this share of the replies to `actions`, or to all."""
        self._loss = (share, random.Random(seed), actions)

    @control
    def clear_faults(self) -> None:
        """Ends every fault and lets go of what they hold."""
        for fault in self._faults:
            self._loop.call_soon_threadsafe(fault.let_go)
        self._faults = []
        self._loss = None

    def _plan(self, action: str, times: int | None, effect: Effect) -> Fault:
        self._faults.append(Fault(action, times, effect, self._in_loop))
        return self._faults[-1]

    def _spoil(self, action: str, times: int | None, deliver: Callable[[Fault, Connection, Reply], None]) -> Fault:
        def effect(fault: Fault, connection: Connection, request: Request) -> None:
            self._apply_then(request, fault, lambda reply: deliver(fault, connection, reply))

        return self._plan(action, times, effect)

    # Serving

    def _on_request(self, connection: Connection, request: Request) -> None:
        if request.path.startswith(CONTROL_PATH):
            connection.send(self._control(request))
            return
        with self.lock:
            request.action = self.action_of(request)
            self.calls[request.action] += 1
            if self.keep_requests:
                self._requests.append(request)
            for fault in self._faults:
                if fault.strikes(request):
                    fault.effect(fault, connection, request)
                    return
            if self._loses(request):
                self._apply_then(request, None, lambda reply: connection.close())
            else:
                self._apply_then(request, None, lambda reply: self._send(connection, reply))

    def _loses(self, request: Request) -> bool:
        if not self._loss:
            return False
        share, chance, actions = self._loss
        return (actions is None or request.action in actions) and chance.random() < share

    def _send(self, connection: Connection, reply: Reply) -> None:
        if self.latency:
            self._loop.call_later(self.latency, connection.send, reply)
        else:
            connection.send(reply)

    def _apply_then(self, request: Request, fault: Fault | None, then: Callable[[Reply], None]) -> None:
        """A proxy calls `then` later, once its server has answered."""
        then(self._apply(request, fault))

    def _apply(self, request: Request, fault: Fault | None = None) -> Reply:
        with self.lock:
            return self._answer(request, fault)

    def _answer(self, request: Request, fault: Fault | None) -> Reply:
        try:
            self.authenticate(request)
            return self.perform(request)
        except Refusal as refusal:
            return self._refuse(request, refusal)
        except Exception:
            self._bugs.append(traceback.format_exc())
            return Reply(self._bugs[-1], 500, "text/plain")
        finally:
            if fault:
                fault.note_applied()

    def _refuse(self, request: Request, refusal: Refusal) -> Reply:
        self.errors[refusal.code] += 1
        reply = self.render_refusal(request, refusal)
        if refusal.retry_after is not None:
            reply.headers["Retry-After"] = str(refusal.retry_after)
        return reply

    def _control(self, request: Request) -> Reply:
        """The body is {"args": [...], "kwargs": {...}}, or empty; the reply is the method's result as JSON."""
        name = request.path.removeprefix(CONTROL_PATH)
        method = getattr(self, name, None)
        if method is None or not getattr(method, "is_control", False):
            return Reply(f"there is no control named {name}", 404, "text/plain")
        try:
            call = json.loads(request.body or "{}")
            result = method(*call.get("args", []), **call.get("kwargs", {}))
        except Exception as error:
            return Reply(repr(error), 400, "text/plain")
        return Reply(json.dumps(result, default=self.summarise), 200, "application/json")

    def summarise(self, value: object) -> Any:
        """What the control endpoint says of a result that is not JSON."""
        if isinstance(value, Request):
            return {"action": value.action, "path": value.path, "form": value.form}
        if isinstance(value, Fault):
            return {"action": value.action, "times": value.times}
        raise TypeError(f"cannot summarise {value!r}")
