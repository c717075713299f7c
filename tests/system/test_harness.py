"""The checks that end every test must be able to fail, and the broker script must clean up."""

import json
import os
import subprocess
from pathlib import Path

import pytest

from harness import rules
from harness.broker import Record, murmur2

KAFKA = Path(__file__).parents[2] / "scripts" / "kafka"
UID = "0f3c9a1e7b5d4c21"
ORIGIN = {"topic": "drover.requests", "partition": 0, "offset": 0, "timestamp": "2026-12-25T09:14:00.000Z"}


def event(seq, status, **fields):
    common = {"version": 1, "time": "2026-12-25T09:14:03.120Z", "op": "provision", "cause": "request", "worker": "w"}
    life = {"request_id": "r", "env": "prod", "machine": "web-1", "uid": UID, "cloud": "aws", "base": "ubuntu@24.04"}
    return common | life | {"id": f"{UID}-{seq}", "seq": seq, "status": status, "final": False} | fields


def record(event, **headers):
    envelope = {
        "ce_specversion": "1.0",
        "ce_id": event["id"],
        "ce_source": "drover",
        "ce_type": f"drover.{event['status']}",
        "ce_subject": "prod/web-1",
        "ce_time": event["time"],
        "content-type": "application/json",
    }
    return Record("drover.status", 0, 0, "prod/web-1", json.dumps(event).encode(), envelope | headers)


PENDING = event(
    1, "pending", origin=ORIGIN, request={"version": 1, "op": "provision", "env": "prod", "machine": "web-1"}
)
DEPLOYED = event(2, "deployed", final=True, instance_id="i-1", addresses=[])


def test_a_sound_story_breaks_no_rule():
    assert list(rules.event_breaches([record(PENDING), record(DEPLOYED)])) == []
    assert rules.unfinished([PENDING]) == [("r", "prod", "web-1")]
    assert rules.unfinished([PENDING, DEPLOYED]) == []


@pytest.mark.parametrize(
    ("sequel", "breach"),
    [
        ([record(DEPLOYED | {"final": "yes"})], "breaks the schema"),
        ([record(DEPLOYED, ce_type="drover.error")], "ce_type"),
        ([record(DEPLOYED | {"seq": 3})], "has seq 3, not 2"),
        ([record(DEPLOYED | {"id": PENDING["id"]})], "used twice"),
        ([record(DEPLOYED | {"origin": ORIGIN})], "taken twice"),
        ([record(DEPLOYED), record(event(3, "cancelled", final=True))], "too many final events"),
        ([record(DEPLOYED), record(event(3, "deployed"))], "deployed twice"),
        ([record(DEPLOYED | {"cause": "sweep"})], "may not be final"),
    ],
)
def test_each_event_rule_can_be_broken(sequel, breach):
    assert breach in "\n".join(rules.event_breaches([record(PENDING), *sequel]))


def test_a_write_after_anothers_claim_is_a_breach():
    def written(worker, key):
        return Record("drover.state", 0, 0, key, json.dumps({"worker": worker}).encode(), {"worker": worker})

    handed_over = [written("a", "claim"), written("a", "offsets"), written("b", "claim"), written("b", "offsets")]
    assert list(rules.fencing_breaches(handed_over)) == []
    assert len(list(rules.fencing_breaches([*handed_over, written("a", "offsets")]))) == 1


def test_the_tests_murmur2_is_kafkas():
    assert [murmur2(key) % 12 for key in (b"vm-2", b"vm-3", b"web-01")] == [10, 11, 3]


def test_scripts_kafka_passes_on_a_signal_and_an_exit_status_and_leaves_nothing(tmp_path):
    script = (
        'trap "exit 7" TERM; kcat -L -b "$DROVER_BROKERS" -m 60 >&2 && echo ready || exit; while sleep 0.1; do :; done'
    )
    env = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen([KAFKA, "sh", "-c", script], env=env, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "ready\n"
        (pid_file,) = tmp_path.glob("*/1/pid")
        java = Path("/proc", pid_file.read_text().strip(), "cmdline")
        process.terminate()
    assert process.returncode == 7
    assert not java.exists() or not java.read_bytes()
    assert list(tmp_path.iterdir()) == []
