"""Shards moving between workers that start, stop, die and freeze."""

from itertools import takewhile

import pytest

from harness.pool import DEPLOYMENT, statuses
from harness.waiting import wait_for

# Longer than any wait here: it must be the fencing that stops a frozen worker, not the broker's timeout.
ENDLESS_TRANSACTIONS = {"transaction_timeout": "5m"}


class Takeover:
    """A worker frozen in its next transaction on shard 0, until another has taken over and restored shard 1."""

    def __init__(self, pool, point):
        pool.configure(worker=ENDLESS_TRANSACTIONS)
        self.pool = pool
        before, self.machine, self._after = pool.names_on_shard(0, 3)
        self.old = pool.start_worker()
        pool.deploy(before)
        self._since = self._shard("read_committed")[-1].offset

        self.old.freeze_at(point)
        self.request = pool.submit({"machine": self.machine})
        self.old.wait_until_frozen()
        self.in_flight = self._since_freeze("read_uncommitted")
        self.new = pool.start_worker(wait=False)
        self.new.wait_for(lambda: self.new.shards, "serving a shard")

    def _shard(self, isolation):
        return [record for record in self.pool.read("state", isolation) if record.partition == 0]

    def _since_freeze(self, isolation):
        """The old worker's records. Once it has rejoined it may claim the shard again, and then they do not count."""
        records = (r for r in self._shard(isolation) if r.offset > self._since and r.headers["worker"] == self.old.name)
        return list(takewhile(lambda record: record.key != "claim", records))

    def claimants(self):
        return [record.json["worker"] for record in self._shard("read_uncommitted") if record.key == "claim"]

    def finish(self):
        """Thaws the old worker, and returns what it committed under its old claim."""
        self.old.thaw()
        self.old.wait_until_rejoined()
        self.pool.wait_until_balanced()
        assert self.request.wait_for_final_event()["status"] == "deployed"
        self.pool.deploy(self._after)
        assert statuses(self.pool.events(machine=self.machine)) == DEPLOYMENT
        return self._since_freeze("read_committed")


def test_a_worker_frozen_between_transactions_commits_nothing_more(pool):
    takeover = Takeover(pool, "before-begin")
    assert takeover.request.wait_for_final_event()["worker"] == takeover.new.name
    assert takeover.finish() == []


def test_a_worker_frozen_before_sending_offsets_cannot_commit_what_it_wrote(pool):
    takeover = Takeover(pool, "before-offsets")
    assert takeover.in_flight
    wait_for(lambda: takeover.new.name in takeover.claimants(), "the new owner's claim")
    assert takeover.new.shards == 1  # Its claim on the other is hidden behind the open transaction.
    assert takeover.finish() == []


def test_a_worker_frozen_after_sending_offsets_commits_before_the_new_owner_claims(pool):
    takeover = Takeover(pool, "before-commit")
    assert takeover.in_flight
    assert takeover.claimants() == [takeover.old.name]
    assert takeover.finish() == takeover.in_flight
    assert takeover.request.events[0]["worker"] == takeover.old.name


def test_a_worker_frozen_after_a_commit_commits_nothing_more(pool):
    takeover = Takeover(pool, "after-commit")
    assert takeover.request.wait_for_final_event()["worker"] == takeover.new.name
    assert takeover.finish() == takeover.in_flight


def test_a_transaction_that_consumes_no_request_is_fenced_too(pool, ec2):
    pool.configure(worker=ENDLESS_TRANSACTIONS)
    ec2.never_run_next()
    old = pool.start_worker()
    request = pool.submit({"machine": "web-1"})
    request.wait_for("started")
    old.freeze_at("before-begin")
    ec2.finish_boot()
    old.wait_until_frozen()
    new = pool.start_worker()
    request.wait_for_final_event()

    old.thaw()
    old.wait_until_rejoined()
    assert [event["worker"] for event in pool.events(status="deployed")] == [new.name]


@pytest.mark.parametrize("point", ["before-offsets", "before-commit", "after-commit"])
def test_a_worker_killed_in_a_transaction_loses_and_repeats_nothing(pool, point):
    pool.configure(worker={"transaction_timeout": "5s"})
    first = pool.start_worker()
    first.freeze_at(point)
    request = pool.submit({"machine": "web-1"})
    first.wait_until_frozen()
    first.kill()
    second = pool.start_worker()
    assert request.wait_for_final_event()["worker"] == second.name
    assert statuses(pool.events()) == DEPLOYMENT


def test_a_worker_that_outsleeps_its_transaction_recovers_by_itself(pool):
    pool.configure(worker={"transaction_timeout": "3s"})
    worker = pool.start_worker()
    worker.freeze_at("before-commit")
    request = pool.submit({"machine": "web-1"})
    worker.wait_until_frozen()
    pool.read("state")  # Returns once the broker has aborted the transaction.
    worker.thaw()
    request.wait_for_final_event()
    assert statuses(pool.events()) == DEPLOYMENT


def test_sigterm_hands_booting_machines_over_without_waiting_for_the_session(pool):
    pool.configure(worker={"session_timeout": "2m"}, kafka={"properties": ["heartbeat.interval.ms=200"]})
    leaving, staying = pool.start_workers(2)
    names = pool.names_on_shard(0, 2) + pool.names_on_shard(1, 2)
    requests = pool.submit_all([{"machine": name, "options": {"boot_time": "10m"}} for name in names])
    assert {request.wait_for("started")["worker"] for request in requests} == {leaving.name, staying.name}

    leaving.terminate()
    for name, request in zip(names, requests, strict=True):
        destroyed = pool.destroy(name)
        assert (destroyed["worker"], destroyed["instance_id"]) == (staying.name, request.events[1]["instance_id"])


def test_workers_come_and_go_under_load(pool):
    pool.partitions = 4
    requests = []

    def send_some():
        names = [f"m-{len(requests) + number}" for number in range(20)]
        batch = [{"machine": name, "options": {"boot_time": "1s"}} for name in names]
        requests.extend(pool.submit_all(batch, partition=0))

    first = pool.start_worker()
    send_some()
    second = pool.start_worker()
    send_some()
    pool.start_worker()
    send_some()
    first.terminate()
    send_some()
    second.kill()
    send_some()

    pool.wait_for_events(len(requests), final=True)
    assert [request.statuses for request in requests] == [DEPLOYMENT] * len(requests)


def test_a_restart_does_not_renew_a_machines_replacements(pool):
    pool.start_worker()
    limits = {"deploy_timeout": "3s", "retry_policy": {"replacements": 1}}
    request = pool.submit({"machine": "web-1", "options": {"fail": "hang"}, **limits})
    pool.wait_for_events(2, status="started")
    pool.restart_workers()
    assert request.wait_for_final_event()["status"] == "error"
    assert len(pool.events(status="started")) == 2
