"""Microsoft's emulator of Blob Storage, on loopback and in memory."""

import base64
import hmac
import os
import re
import ssl
import subprocess
from http.client import HTTPConnection, HTTPSConnection
from urllib.parse import urlencode, urlsplit

from harness.waiting import wait_for

ACCOUNT = "droverstate"
KEY = base64.b64encode(b"a dummy key for the storage account").decode()


class Azurite:
    """With `oauth` it also takes bearer tokens, which it does only over TLS."""

    def __init__(self, directory, oauth=False):
        self.certificate = directory / "certificate.pem" if oauth else None
        command = [os.environ["DROVER_TEST_AZURITE"], "--blobHost", "127.0.0.1", "--blobPort", "0"]
        command += ["--disableTelemetry", "--inMemoryPersistence", "--silent"]
        if oauth:
            files = ["-keyout", directory / "key.pem", "-out", self.certificate]
            names = ["-subj", "/CN=azurite", "-addext", "subjectAltName=IP:127.0.0.1"]
            subprocess.run(
                ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *names, *files],
                check=True,
                capture_output=True,
            )
            command += ["--oauth", "basic", "--cert", self.certificate, "--key", directory / "key.pem"]
        self._log = directory / "log"
        environment = {"PATH": os.environ["PATH"], "AZURITE_ACCOUNTS": f"{ACCOUNT}:{KEY}"}
        with self._log.open("w") as log:
            self._process = subprocess.Popen(command, cwd=directory, env=environment, stdout=log, stderr=log)

    def __enter__(self):
        def listening():
            assert self._process.poll() is None, self._log.read_text()
            return re.search(r"listens on (\S+)\n", self._log.read_text())

        try:
            self.url = f"{wait_for(listening, 'Azurite to listen', timeout=300)[1]}/{ACCOUNT}"
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception):
        self._process.kill()
        self._process.wait()

    def request(self, method, url, body=None, headers=None):
        """Adds no credentials. Returns the status and the body."""
        parts = urlsplit(url)
        assert url.startswith(f"{self.url}/"), "tests reach only their own servers"
        if self.certificate:
            connection = HTTPSConnection(
                parts.netloc, timeout=60, context=ssl.create_default_context(cafile=self.certificate)
            )
        else:
            connection = HTTPConnection(parts.netloc, timeout=60)
        try:
            connection.request(method, f"{parts.path}?{parts.query}", body, headers or {})
            response = connection.getresponse()
            return response.status, response.read().decode()
        finally:
            connection.close()

    def add_container(self, name):
        """Returns the settings of a cloud that keeps its state files there."""
        grant = {
            "sp": "c",
            "ss": "b",
            "srt": "c",
            "st": "",
            "se": "2100-01-01T00:00:00Z",
            "sip": "",
            "spr": "",
            "sv": "2019-12-12",
        }
        signature = hmac.digest(base64.b64decode(KEY), "\n".join([ACCOUNT, *grant.values(), ""]).encode(), "sha256")
        query = urlencode({key: value for key, value in grant.items() if value} | {"sig": base64.b64encode(signature)})
        status, body = self.request("PUT", f"{self.url}/{name}?restype=container&{query}")
        assert status == 201, body
        access = {"ca_file": str(self.certificate)} if self.certificate else {"storage_key": KEY}
        return {"storage_account": ACCOUNT, "state_container": name, "blob_endpoint": self.url, **access}
