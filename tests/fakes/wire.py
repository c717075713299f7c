"""HTTP/1.1 with keep-alive on a raw asyncio protocol: fast, and free to misbehave at any byte."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import cast
from urllib.parse import unquote_plus

PHRASES = {status.value: status.phrase for status in HTTPStatus}


def parse_form(text: str) -> dict[str, str]:
    """Decodes a form or a query, several times faster than parse_qsl. The last of a repeated name wins."""
    form = {}
    for pair in text.split("&"):
        name, _, value = pair.partition("=")
        if "%" in pair or "+" in pair:
            name, value = unquote_plus(name), unquote_plus(value)
        form[name] = value
    form.pop("", None)
    return form


@dataclass(slots=True)
class Request:
    method: str
    path: str
    query: str
    headers: dict[str, str]  # Names are in lower case.
    body: bytes = b""
    action: str = ""  # What faults and counts call this request.
    _form: dict[str, str] | None = None

    @property
    def form(self) -> dict[str, str]:
        if self._form is None:
            self._form = parse_form(self.body.decode(errors="replace") or self.query)
        return self._form


@dataclass(slots=True)
class Reply:
    body: str | bytes
    status: int = 200
    content_type: str = "text/xml;charset=UTF-8"
    headers: dict[str, str] = field(default_factory=dict)

    def head(self, framing: str) -> bytes:
        extra = "".join(f"{name}: {value}\r\n" for name, value in self.headers.items())
        return (
            f"HTTP/1.1 {self.status} {PHRASES.get(self.status, 'Unknown')}\r\n"
            f"Content-Type: {self.content_type}\r\n{extra}{framing}\r\n\r\n"
        ).encode()

    def encode(self) -> bytes:
        body = self.body.encode() if isinstance(self.body, str) else self.body
        return self.head(f"Content-Length: {len(body)}") + body


class Connection(asyncio.Protocol):
    """Hands over one request at a time; the next is read once `send` has answered it."""

    def __init__(self, on_request: Callable[["Connection", Request], None], open_set: set["Connection"]) -> None:
        self._on_request = on_request
        self._open_set = open_set
        self._received = b""
        self._request: Request | None = None  # One whose body is still arriving.
        self._body_size = 0
        self._answering = False
        self._close_after = False
        self._endless = False
        self._may_write = True

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._open_set.add(self)

    def connection_lost(self, exc: Exception | None) -> None:
        self._open_set.discard(self)

    def data_received(self, data: bytes) -> None:
        self._received += data
        self._advance()

    def pause_writing(self) -> None:
        self._may_write = False

    def resume_writing(self) -> None:
        self._may_write = True
        self._pour()

    def send(self, reply: Reply) -> None:
        self._write(reply.encode())
        if self._close_after:
            self.close()
            return
        self._answering = False
        if self._received:
            asyncio.get_running_loop().call_soon(self._advance)

    def send_cut(self, reply: Reply) -> None:
        """Sends the head and half of the body, then closes."""
        self._write(reply.encode()[: -max(1, len(reply.body) // 2)])
        self.close()

    def send_endless(self, reply: Reply) -> None:
        """Sends the head, then white space for as long as the client reads."""
        self._write(reply.head("Transfer-Encoding: chunked"))
        self._endless = True
        self._pour()

    def close(self) -> None:
        self._transport.close()

    def abort(self) -> None:
        self._transport.abort()

    def _write(self, data: bytes) -> None:
        if not self._transport.is_closing():
            self._transport.write(data)

    def _pour(self) -> None:
        if self._endless and self._may_write and not self._transport.is_closing():
            self._write(b"10000\r\n" + b" " * 0x10000 + b"\r\n")
            asyncio.get_running_loop().call_soon(self._pour)

    def _advance(self) -> None:
        if self._answering:
            return
        try:
            request = self._request = self._request or self._take_head()
        except ValueError as error:
            self._answering = self._close_after = True
            self.send(Reply(f"Unreadable request: {error}", 400, "text/plain"))
            return
        if request is None or len(self._received) < self._body_size:
            return
        request.body, self._received = self._received[: self._body_size], self._received[self._body_size :]
        self._request = None
        self._answering = True
        self._on_request(self, request)

    def _take_head(self) -> Request | None:
        head, found, rest = self._received.partition(b"\r\n\r\n")
        if not found:
            return None
        self._received = rest
        first, *lines = head.decode("latin-1").split("\r\n")
        method, target, version = first.split(" ")
        headers = {}
        for line in lines:
            name, value = line.split(":", 1)
            headers[name.lower()] = value.strip()
        if "transfer-encoding" in headers:
            raise ValueError("a body needs a Content-Length")
        self._body_size = int(headers.get("content-length", 0))
        self._close_after = version == "HTTP/1.0" or headers.get("connection", "").lower() == "close"
        if "expect" in headers:
            self._write(b"HTTP/1.1 100 Continue\r\n\r\n")
        path, _, query = target.partition("?")
        return Request(method, path, query, headers)
