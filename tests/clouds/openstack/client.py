"""The tests' own way to the real services, which shares nothing with drover's."""

import json
from http.client import HTTPConnection
from urllib.parse import urlsplit

PATIENCE = 300


def send(method, url, body=None, headers=None):
    """Returns the response and its body. Bytes are sent as they are, and anything else as JSON."""
    parts = urlsplit(url)
    assert parts.hostname == "127.0.0.1", "tests reach only loopback"
    raw = isinstance(body, bytes)
    headers = {"Content-Type": "application/octet-stream" if raw else "application/json"} | (headers or {})
    connection = HTTPConnection(parts.netloc, timeout=PATIENCE)
    try:
        target = f"{parts.path or '/'}?{parts.query}".removesuffix("?")
        connection.request(method, target, body if raw or body is None else json.dumps(body), headers)
        response = connection.getresponse()
        return response, response.read()
    finally:
        connection.close()


class Client:
    """`client("GET", "compute", "/servers")`, as the user of that name in the project of the same name."""

    def __init__(self, keystone, name, password):
        domain = {"id": "default"}
        user = {"name": name, "password": password, "domain": domain}
        auth = {
            "identity": {"methods": ["password"], "password": {"user": user}},
            "scope": {"project": {"name": name, "domain": domain}},
        }
        response, body = send("POST", f"{keystone}/v3/auth/tokens", {"auth": auth})
        assert response.status == 201, body
        self._headers = {"X-Auth-Token": response.headers["X-Subject-Token"], "X-OpenStack-Nova-API-Version": "2.60"}
        self._urls = {each["type"]: each["endpoints"][0]["url"] for each in json.loads(body)["token"]["catalog"]}

    def __call__(self, method, service, path, body=None, *, or_status=None):
        response, reply = send(method, self._urls[service] + path, body, self._headers)
        if response.status == or_status:
            return None
        assert response.status < 300, f"{method} {service} {path}: {response.status} {reply[:500]}"
        return json.loads(reply) if reply.startswith(b"{") else reply

    def make(self, service, path, kind, **fields):
        return self("POST", service, path, {kind: fields})[kind]

    def every(self, service, path, key):
        """Every page. The path has a query."""
        items, marker = [], ""
        while True:
            page = self("GET", service, path + marker)
            items += page[key]
            if not any(link["rel"] == "next" for link in page.get(f"{key}_links", [])):
                return items
            marker = f"&marker={items[-1]['id']}"
