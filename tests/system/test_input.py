"""Ordinary input works from end to end, and input that is too large costs little."""

import base64
import json
import os
import re
import subprocess
import threading
from contextlib import suppress
from pathlib import Path

import pytest

from harness import config
from harness.process import SANITIZER_REPORT
from harness.waiting import wait_for

MIB = 1 << 20
MEMORY_CAP = 400 * MIB  # Most of it is for the sanitizers, which also rule out RLIMIT_AS.
NO_QUARANTINE = {"ASAN_OPTIONS": "verify_asan_link_order=0:exitcode=99:quarantine_size_mb=1"}

CLEAN = {
    "id": "order-1",
    "requested_by": "/shöp",
    "op": "provision",
    "machine": "7",
    "base": "ubuntu@24.04",
    "constraints": {"cores": 2, "mem": 4096, "root-disk": 95368},
    "tags": {"tier": "3", "public": "true"},
    "timeout": "1h30m",
    "ttl": "90m",
    "keep_on_error": True,
}


def without(*names):
    return {name: value for name, value in CLEAN.items() if name not in names}


SPELLINGS = {
    "nulls": CLEAN | {"env": None, "cloud": None, "series": None, "user_data": None},
    "letter case": without("base") | {"op": "PROVISION", "series": "Noble", "timeout": "1H30M"},
    "integer machine": CLEAN | {"machine": 7},
    "seconds": CLEAN | {"timeout": 5400, "ttl": "5400s"},
    "strings": CLEAN | {"version": "1", "keep_on_error": "true", "timeout": "5400"},
    "tag values": CLEAN | {"tags": {"tier": 3, "public": True}},
} | {
    f"mem={size}": CLEAN | {"constraints": f"cores=2 mem={size} root-disk=100GB"}
    for size in ("4G", "4g", "4GB", "4 GiB", "4096")
}
ENVELOPE = {"specversion": "1.0", "type": "order", "id": CLEAN["id"], "source": CLEAN["requested_by"]}
BARE = without("id", "requested_by")
OBJECTS = SPELLINGS | {
    "CloudEvent": ENVELOPE | {"data": BARE},
    "CloudEvent in base64": ENVELOPE | {"data_base64": base64.b64encode(json.dumps(BARE).encode()).decode()},
}


def text(value, indent=None):
    return json.dumps(value, ensure_ascii=False, indent=indent)


def test_every_ordinary_record_is_the_same_request_as_its_clean_form(pool):
    """A worker answers `duplicate` only if the content is the same, and `conflict` if it is not."""
    records = {name: (text(value).encode(), {}) for name, value in OBJECTS.items()} | {
        "BOM": (text(CLEAN).encode("utf-8-sig"), {}),
        "white space": (f"\r\n\t {text(CLEAN, 4)} \n".replace("\n", "\r\n").encode(), {}),
        "schema registry": (b"\0\0\0\0\x7b" + text(CLEAN).encode(), {}),
        "binary CloudEvent": (text(BARE).encode(), {f"ce_{name}": value for name, value in ENVELOPE.items()}),
        "typed CloudEvent": (text(OBJECTS["CloudEvent"]).encode(), {"content-type": "application/cloudevents+json"}),
    }
    pool.start_worker()
    assert pool.ask(CLEAN)["status"] == "deployed"
    sent = {
        (name, partition): pool.submit(value, headers=headers, partition=partition)
        for name, (value, headers) in records.items()
        for partition in range(pool.partitions)
    }
    different = pool.submit(CLEAN | {"ttl": "91m"})
    pool.wait_for(lambda: all(request.events for request in sent.values()), "an answer to each")
    assert {form: request.events for form, request in sent.items() if request.statuses != ["duplicate"]} == {}
    assert different.wait_for_final_event()["error"]["code"] == "conflict"


LAYOUTS = {
    "array": lambda values: text(values),
    "pretty array": lambda values: text(values, 2) + "\n",
    "lines": lambda values: "".join(text(value) + "\n" for value in values),
    "pretty objects": lambda values: "\n".join(text(value, 2) for value in values),
}


def test_every_ordinary_file_gives_the_same_requests_as_its_clean_form(drover):
    clean = drover.run("validate", "--json", "-", stdin=text(CLEAN)).stdout
    paths = []
    for layout in LAYOUTS.values():
        for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be"):
            for newline in ("\n", "\r\n"):
                paths.append(drover.directory / f"{len(paths)}.json")
                paths[-1].write_text(layout(list(OBJECTS.values())), encoding, newline=newline)
    understood = drover.run("validate", "--json", *paths).stdout.splitlines()
    assert [json.loads(line) for line in understood] == [json.loads(clean)] * len(paths) * len(OBJECTS)


def test_a_configuration_and_its_files_may_have_a_bom_and_crlf(pool, drover):
    pool.init()
    (drover.directory / "prefix").write_text(pool.prefix + "\n", "utf-8-sig", newline="\r\n")
    path = pool.write_config(kafka={"prefix": "${file:prefix}"})
    path.write_text(f"# ours\n{path.read_text()}# the end", "utf-8-sig", newline="\r\n")
    assert f"ok     pool {pool.prefix}:" in drover.run("check", "--config", path).stdout

    path.write_text("\n" + config.render({"worker": {"max_jobs": "many"}, "clouds": {}}), "utf-8-sig", newline="\r\n")
    assert f"{path}:3: worker.max_jobs" in drover.run("check", "--config", path, status=2).stderr


def peak_memory(pid):
    found = re.search(r"VmHWM:\s+(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) << 10 if found else 0


class Measured:
    """Runs a command to its end under the memory cap. Its standard input is `start` and then `piece` for ever."""

    def __init__(self, drover, *arguments, start=b"", piece=b""):
        self.memory = self.fed = 0
        log = drover.directory / "measured"
        with open(log, "w") as out:
            self._process = drover.start(*arguments, env=NO_QUARANTINE, stdin=subprocess.PIPE, stdout=out, stderr=out)
        feeder = threading.Thread(target=self._feed, args=(start, piece * 4096))
        feeder.start()
        try:
            wait_for(self._has_ended, f"{arguments} to end")
        finally:
            self._process.kill()
            feeder.join()
        self.said = log.read_text()
        assert not SANITIZER_REPORT.search(self.said), self.said

    def _feed(self, start, piece):
        with suppress(BrokenPipeError), self._process.stdin as stdin:
            self.fed += stdin.buffer.write(start)
            while piece:
                self.fed += stdin.buffer.write(piece)

    def _has_ended(self):
        self.memory = max(self.memory, peak_memory(self._process.pid))
        assert self.memory < MEMORY_CAP
        pid, status, usage = os.wait4(self._process.pid, os.WNOHANG)
        if pid:
            self.status = self._process.returncode = os.waitstatus_to_exitcode(status)
            self.cpu = usage.ru_utime + usage.ru_stime
        return pid


ENDLESS = {
    "string": (["validate", "-"], b'{"user_data":"', b"x", "256 KiB"),
    "nesting": (["validate", "-"], b'{"metadata":', b"[", "256 KiB|32 levels"),
    "keys": (["validate", "-"], b'[{"tags":{', b'"k":1,', "256 KiB"),
    "UTF-16": (["validate", "-"], '{"id":"'.encode("utf-16"), b"x\0", "256 KiB"),
    "zeros": (["submit", "-"], b"", b"\0", "must be a JSON object"),
    "user data": (["provision", "web-1", "--user-data", "/dev/stdin"], b"", b"x", "larger than"),
    "configuration": (["check", "--config", "/dev/stdin"], b"", b"#", "larger than"),
}


@pytest.mark.parametrize(("arguments", "start", "piece", "cause"), ENDLESS.values(), ids=ENDLESS)
def test_endless_input_is_refused_after_a_little_of_it(pool, drover, arguments, start, piece, cause):
    drover.environment["DROVER_BROKERS"] = pool.broker.address
    run = Measured(drover, *arguments, start=start, piece=piece)
    assert run.status == 2
    assert re.search(cause, run.said), run.said
    assert run.fed < 20 * MIB


@pytest.mark.parametrize("layout", ["array", "lines"])
def test_ten_times_the_batch_costs_about_ten_times_as_much(pool, drover, layout):
    pool.init()
    runs, sizes = [], []
    for count in (800, 8000):
        path = drover.directory / f"{count}.json"
        sizes.append(path.write_text(LAYOUTS[layout]([without("id") | {"machine": n} for n in range(count)])))
        runs.append(Measured(drover, "submit", "--brokers", pool.broker.address, "--prefix", pool.prefix, path))
        assert runs[-1].status == 0, runs[-1].said
    assert sum(pool.broker.end_offsets(pool.topic("requests"), pool.partitions).values()) == 8800
    assert runs[1].cpu < 25 * runs[0].cpu  # A cost that grew with the square would be 100 times.
    assert runs[1].memory - runs[0].memory < 25 * (sizes[1] - sizes[0])


@pytest.mark.parametrize("reply", ["endless", "huge"])
def test_a_cloud_reply_that_is_too_large_is_cut_off_and_the_machine_is_still_made_once(pool, ec2, reply):
    if reply == "endless":
        ec2.endless_next_reply("RunInstances")
    else:
        ec2.answer_next("RunInstances", "<a>" * (22 * MIB))
    worker = pool.start_worker(env=NO_QUARANTINE, clouds={"aws": {"call_timeout": "5m"}})
    assert [pool.deploy("web-1")["instance_id"]] == ec2.machines_in_use()
    assert "the reply is too large" in worker.log
    assert peak_memory(worker.pid) < 2 * MEMORY_CAP
