"""A worker's probes and metrics. Start it with `worker=LISTENING`."""

import re
from http.client import HTTPConnection

LISTENING = {"listen": "127.0.0.1:0"}


def port_of(worker):
    pattern = r"listening on 127\.0\.0\.1 port (\d+)"
    worker.wait_for_log(pattern)
    return int(re.search(pattern, worker.log)[1])


def fetch(worker, path, method="GET"):
    connection = HTTPConnection("127.0.0.1", port_of(worker), timeout=60)
    try:
        connection.request(method, path)
        response = connection.getresponse()
        return response.status, response.read().decode()
    finally:
        connection.close()


def metrics(worker):
    """By series, as in `drover_jobs{cloud="aws",status="deployed"}`."""
    samples = (line.rsplit(" ", 1) for line in fetch(worker, "/metrics")[1].splitlines() if not line.startswith("#"))
    return {series: float(value) for series, value in samples}
