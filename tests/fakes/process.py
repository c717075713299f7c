"""Runs a fake cloud as a process of its own, so that a busy test or benchmark shares no interpreter with it."""

import argparse
import functools
import gc
import http.client
import json
import signal
import subprocess
import sys
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any, Self

from .cloud import CONTROL_PATH, FakeCloud


def serve(cloud_class: type[FakeCloud]) -> None:
    """The main function of a fake: prints its URL, then serves until SIGTERM or SIGINT."""
    parser = argparse.ArgumentParser(description=f"Serves {cloud_class.__name__} on loopback and prints its URL.")
    parser.add_argument("--port", type=int, default=0, help="default: any free port")
    parser.add_argument(
        "--settings", type=json.loads, default={}, help=f"a JSON object of {', '.join(cloud_class.SETTINGS)}"
    )
    arguments = parser.parse_args()
    try:
        cloud = cloud_class(arguments.port, **{"keep_requests": False, **arguments.settings})
    except TypeError as error:
        parser.error(str(error))
    gc.set_threshold(100_000, 100, 100)  # Instances live for ever, so collections would only walk them.
    endings = {signal.SIGTERM, signal.SIGINT}
    signal.pthread_sigmask(signal.SIG_BLOCK, endings)
    with cloud:
        print(cloud.url, flush=True)
        signal.sigwait(endings)


class FakeProcess:
    """`with FakeProcess("ec2", boot_time=1) as ec2:` has the fake's control methods, with results as JSON."""

    def __init__(self, name: str, **settings: Any) -> None:
        self._command = [sys.executable, "-m", f"fakes.{name}", "--settings", json.dumps(settings)]

    def __enter__(self) -> Self:
        self.process = subprocess.Popen(self._command, cwd=Path(__file__).parents[1], stdout=subprocess.PIPE, text=True)
        assert self.process.stdout
        with self.process.stdout as output:
            self.url = output.readline().strip()
        if not self.url:
            raise RuntimeError(f"the fake did not start: exit status {self.process.wait()}")
        return self

    def __exit__(self, *exception: object) -> None:
        self.process.terminate()
        if self.process.wait() != 0:
            raise RuntimeError(f"the fake ended with exit status {self.process.returncode}")

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("_"):
            raise AttributeError(name)
        return functools.partial(self._control, name)

    def _control(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        with closing(http.client.HTTPConnection(self.url.removeprefix("http://"), timeout=120)) as connection:
            connection.request("POST", CONTROL_PATH + name, json.dumps({"args": args, "kwargs": kwargs}))
            reply = connection.getresponse()
            body = reply.read().decode()
        if reply.status != 200:
            raise RuntimeError(f"{name}: {body}")
        return json.loads(body)
