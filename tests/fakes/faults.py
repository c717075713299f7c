"""One planned misbehaviour, and the handle with which a test follows it."""

import threading
from collections.abc import Callable
from fnmatch import fnmatchcase

from .wire import Connection, Request

Effect = Callable[["Fault", Connection, Request], None]


def names(pattern: str, action: str) -> bool:
    """In a pattern, * stands for any text."""
    return pattern == action or fnmatchcase(action, pattern)


class Fault:
    """Strikes the next `times` requests for `action`. None means every request, and "*" every action."""

    def __init__(
        self, action: str, times: int | None, effect: Effect, in_loop: Callable[[Callable[[], None]], None]
    ) -> None:
        self.action = action
        self.times = times
        self.effect = effect
        self.requests: list[Request] = []  # Those that it has struck.
        self.applied = 0
        self._in_loop = in_loop
        self._held: list[Callable[[], None]] = []
        self._released = False
        self._changed = threading.Condition()

    def wait_until_received(self, count: int = 1, timeout: float = 60) -> None:
        self._wait(lambda: len(self.requests) >= count, timeout, "received")

    def wait_until_applied(self, count: int = 1, timeout: float = 60) -> None:
        self._wait(lambda: self.applied >= count, timeout, "applied")

    def release(self) -> None:
        """Strikes no more, and lets go of what is held: a withheld reply is sent, and a late call lands."""
        self._in_loop(self.let_go)

    # The rest runs on the server's thread.

    def strikes(self, request: Request) -> bool:
        spent = self._released or (self.times is not None and len(self.requests) >= self.times)
        if spent or not names(self.action, request.action):
            return False
        with self._changed:
            self.requests.append(request)
            self._changed.notify_all()
        return True

    def note_applied(self) -> None:
        with self._changed:
            self.applied += 1
            self._changed.notify_all()

    def hold(self, step: Callable[[], None]) -> None:
        self._held.append(step)
        if self._released:  # Behind a proxy, the reply may come after the release.
            self.let_go()

    def let_go(self) -> None:
        self._released = True
        while self._held:
            self._held.pop(0)()

    def _wait(self, fact: Callable[[], bool], timeout: float, verb: str) -> None:
        with self._changed:
            if not self._changed.wait_for(fact, timeout):
                raise TimeoutError(f"{self.action} was not {verb} within {timeout} s")
