import threading
from http.client import HTTPConnection, RemoteDisconnected
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import ThreadingUnixStreamServer

import pytest

from fakes.proxy import Proxy


class Mirror(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path == "/slow":
            self.server.gate.wait(60)
        self.send_response(201)
        self.send_header("Location", f"{self.headers['Host']}{self.path}")
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture(params=["tcp", "unix"])
def proxy(request, tmp_path):
    if request.param == "tcp":
        server = ThreadingHTTPServer(("127.0.0.1", 0), Mirror)
        address = f"http://127.0.0.1:{server.server_port}"
    else:
        address = str(tmp_path / "socket")
        server = ThreadingUnixStreamServer(address, Mirror)
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    with server, Proxy(address) as proxy:
        proxy.gate = server.gate = threading.Event()
        yield proxy
        server.shutdown()


def post(proxy, path):
    connection = HTTPConnection("127.0.0.1", proxy.port, timeout=60)
    connection.request("POST", path, b"body")
    return connection


def test_a_request_and_its_reply_pass_unchanged_while_another_waits(proxy):
    slow = post(proxy, "/slow")
    reply = post(proxy, "/a%20b?c=d").getresponse()
    assert (reply.status, reply.read()) == (201, b"body")
    assert reply.getheader("Location") == f"127.0.0.1:{proxy.port}/a%20b?c=d"
    proxy.gate.set()
    assert slow.getresponse().status == 201


def test_faults_strike_by_method_and_path(proxy):
    dropped = proxy.drop_next_reply("POST /v2/*/servers")
    withheld = proxy.withhold_next_reply("POST /held")
    assert post(proxy, "/v2/p/images").getresponse().status == 201
    with pytest.raises(RemoteDisconnected):
        post(proxy, "/v2/p/servers").getresponse()
    assert (dropped.applied, proxy.count("POST /v2/*")) == (1, 2)
    held = post(proxy, "/held")
    withheld.wait_until_applied()
    withheld.release()
    assert held.getresponse().read() == b"body"
