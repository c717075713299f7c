"""Shards moving between workers that start, stop, die and freeze."""

import pytest

from harness.pool import DEPLOYMENT, statuses
from harness.waiting import wait_for


def written_by(worker, records):
    return {record.offset for record in records if record.headers.get("worker") == worker.name}


def claims(records):
    return [record.json["worker"] for record in records if record.key == "claim"]


class Takeover:
    """A worker frozen at a point of its next transaction until the group has given its shard to another."""

    def __init__(self, pool, point):
        pool.partitions = 1
        # Longer than any wait here: it must be the fencing that stops the old worker, not the broker's timeout.
        pool.configure(worker={"transaction_timeout": "5m"})
        self.pool = pool
        self.old = pool.start_worker()
        pool.deploy("before")
        self.settled = written_by(self.old, pool.read("state"))
        (old_member,) = pool.broker.group_members(pool.prefix)

        self.old.freeze_at(point)
        self.request = pool.submit({"machine": "during"})
        self.old.wait_until_frozen()
        self.in_flight = written_by(self.old, pool.read("state", "read_uncommitted")) - self.settled
        self.new = pool.start_worker(wait=False)

        def replaced():
            members = pool.broker.group_members(pool.prefix)
            return old_member not in members and list(members.values()) == [1]

        wait_for(replaced, "the group to evict the frozen worker")

    def claims_in_log(self):
        return claims(self.pool.read("state", "read_uncommitted"))

    def finish(self):
        """Thaws the old worker, and returns the offsets that it has committed since the freeze."""
        self.old.thaw()
        assert self.request.wait_for_final_event()["status"] == "deployed"
        wait_for(lambda: len(self.pool.broker.group_members(self.pool.prefix)) == 2, "the old worker to rejoin")
        self.pool.deploy("after")
        assert statuses(self.pool.events(machine="during")) == DEPLOYMENT
        state = self.pool.read("state")
        # Once it has rejoined it may be given the shard again, and claims it like anyone else.
        regained = [
            r.offset for r in state if r.key == "claim" and r.offset in written_by(self.old, state) - self.settled
        ]
        return {at for at in written_by(self.old, state) - self.settled if not regained or at < regained[0]}


def test_a_worker_frozen_between_transactions_commits_nothing_more(pool):
    takeover = Takeover(pool, "before-begin")
    assert takeover.request.wait_for_final_event()["worker"] == takeover.new.name
    assert takeover.finish() == set()


def test_a_worker_frozen_before_sending_offsets_cannot_commit_what_it_wrote(pool):
    takeover = Takeover(pool, "before-offsets")
    assert takeover.in_flight
    wait_for(lambda: takeover.new.name in takeover.claims_in_log(), "the new owner's claim")
    assert takeover.new.shards == 0  # Its claim is hidden behind the open transaction.
    assert takeover.finish() == set()


def test_a_worker_frozen_after_sending_offsets_commits_before_the_new_owner_claims(pool):
    takeover = Takeover(pool, "before-commit")
    assert takeover.in_flight
    assert takeover.claims_in_log() == [takeover.old.name]
    assert takeover.finish() == takeover.in_flight
    assert takeover.request.events[0]["worker"] == takeover.old.name


def test_a_worker_frozen_after_a_commit_commits_nothing_more(pool):
    takeover = Takeover(pool, "after-commit")
    assert takeover.request.wait_for_final_event()["worker"] == takeover.new.name
    assert takeover.finish() == takeover.in_flight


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
