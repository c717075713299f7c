"""TLS, passwords and client certificates."""

import re

import pytest
from confluent_kafka.admin import ScramCredentialInfo, ScramMechanism, UserScramCredentialUpsertion

from harness.waiting import PATIENCE
from secure.secured import password_of

WRONG = "not-the-pa55word"
FAULTS = {
    "wrong password": ("password", {"sasl.password": WRONG}, "refused the login.*Invalid username or password"),
    "unknown authority": ("password", {"ssl.ca.location": "{}/stranger.pem"}, "TLS.*certificate verify failed"),
    "unknown client": (
        "certificate",
        {"ssl.certificate.location": "{}/stranger.pem", "ssl.key.location": "{}/stranger.key"},
        "TLS.*certificate",
    ),
    "no TLS": ("certificate", {"security.protocol": "PLAINTEXT"}, "security.protocol"),
    "no login": ("password", {"security.protocol": "SSL"}, "(?:require|configured for) SASL"),
}


@pytest.mark.parametrize(("login", "changes", "cause"), FAULTS.values(), ids=FAULTS)
def test_a_command_that_cannot_connect_names_the_cause(roles, broker, login, changes, cause):
    roles.login = login
    changes = {key: value.format(broker.directory) for key, value in changes.items()}
    said = roles.run("auditor", "status", changes=changes, status=3).stderr
    assert re.search(cause, said), said
    assert WRONG not in said
    assert password_of("auditor") not in said


def test_a_missing_key_file_is_named(roles):
    roles.login = "certificate"
    said = roles.run("auditor", "status", changes={"ssl.key.location": "absent.key"}, status=2).stderr
    assert "ssl.key.location" in said


def test_a_worker_with_a_wrong_password_says_so_and_keeps_trying(pool, roles, broker):
    roles.grant()
    worker = pool.start_worker(wait=False, kafka=broker.kafka_group("worker", changes={"sasl.password": WRONG}))
    worker.wait_for_log("waiting for Kafka: .*refused the login.*Invalid username or password")
    assert WRONG not in worker.log


def test_scram_works_or_an_old_library_is_blamed_at_start_up(pool, roles, broker):
    secret = ScramCredentialInfo(ScramMechanism.SCRAM_SHA_256, 4096), password_of("worker").encode()
    broker.admin.alter_user_scram_credentials([UserScramCredentialUpsertion("worker", *secret)])["worker"].result(
        PATIENCE
    )
    roles.grant()
    scram = broker.kafka_group("worker", changes={"sasl.mechanism": "SCRAM-SHA-256"})
    version = re.search(r"librdkafka (\d+)\.(\d+)\.(\d+)", pool.drover.run("--version").stdout).groups()

    worker = pool.start_worker(wait=False, kafka=scram)
    if tuple(map(int, version)) >= (2, 6, 1):
        pool.deploy("web-1")
        assert "SCRAM" not in worker.log
    else:
        worker.wait_for_log("waiting for Kafka: .*refused the login.*SCRAM needs librdkafka 2.6.1")
        assert "SCRAM needs librdkafka 2.6.1" in worker.log.splitlines()[0]
