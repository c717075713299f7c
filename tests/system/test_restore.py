"""What operators and brokers do to a pool's topics and group, after which it must know all that it knew."""

import time
from contextlib import closing, contextmanager

import pytest
from confluent_kafka import Consumer, TopicPartition
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource, NewPartitions

from harness.pool import DEPLOYMENT, statuses
from harness.waiting import PATIENCE, wait_for

EAGER_COMPACTION = {"segment.ms": "100", "min.cleanable.dirty.ratio": "0", "delete.retention.ms": "100"}


def send(pool, names, **record):
    pool.submit_all([{"id": name, "machine": name} for name in names], **record)


def await_deployments(pool, names):
    for name in names:
        assert pool.wait_for_event(request_id=name, final=True)["status"] == "deployed"


def deploy_all(pool, names, **record):
    send(pool, names, **record)
    await_deployments(pool, names)


def assert_each_deployed_once(pool, names):
    assert {name: statuses(pool.events(machine=name)) for name in names} == dict.fromkeys(names, DEPLOYMENT)


@contextmanager
def meanwhile(pool, worker, state):
    """A frozen worker sees nothing of what happens, as if it had all been done between two of its fetches."""
    {"stopped": worker.terminate, "frozen": worker.freeze, "running": worker.check_alive}[state]()
    yield
    {"stopped": pool.start_worker, "frozen": worker.thaw, "running": worker.check_alive}[state]()


def compact_state(pool):
    """Returns once no machine has a second record. Only closed segments are compacted, so more are written."""
    topic = pool.topic("state")
    entries = [ConfigEntry(*each, incremental_operation=AlterConfigOpType.SET) for each in EAGER_COMPACTION.items()]
    resource = ConfigResource("topic", topic, incremental_configs=entries)
    pool.broker.admin.incremental_alter_configs([resource])[resource].result(PATIENCE)

    def compacted():
        pool.broker.produce(topic, [{"key": "filler", "partition": shard} for shard in range(pool.partitions)])
        keys = [(record.partition, record.key) for record in pool.read("state") if record.key != "filler"]
        return len(keys) == len(set(keys))

    wait_for(compacted, "the state topic to be compacted", timeout=3 * PATIENCE)


def test_a_compacted_state_topic_restores_every_machine_and_none_that_was_aborted(pool, ec2):
    pool.configure(worker={"transaction_timeout": "3s"})
    first = pool.start_worker()
    kept, gone = pool.deploy("kept", id="order-1"), pool.deploy("gone")
    pool.destroy("gone")
    ec2.never_run_next()
    booting = pool.submit({"machine": "booting"})
    booting.wait_for("started")
    first.freeze_at("before-commit")
    aborted = pool.submit({"op": "destroy", "machine": "kept", "id": "order-2"})
    first.wait_until_frozen()
    first.kill()
    written = len(pool.read("state"))
    compact_state(pool)
    assert len([record for record in pool.read("state") if record.key != "filler"]) < written

    pool.start_worker()
    ec2.finish_boot()
    assert aborted.wait_for_final_event()["instance_id"] == kept["instance_id"]
    assert aborted.statuses == ["stopping", "destroyed"]
    assert pool.submit({"machine": "kept", "id": "order-1"}).wait_for("duplicate")["outcome"] == "deployed"
    again = pool.deploy("gone")
    assert again["uid"] != gone["uid"]
    assert ec2.machines_in_use() == [booting.wait_for_final_event()["instance_id"], again["instance_id"]]
    assert len(ec2.instances()) == 4


@pytest.mark.parametrize("to", ["earliest", "latest"])
def test_resetting_the_groups_offsets_repeats_and_skips_nothing(pool, to):
    read, unread = ([f"{kind}-{number}" for number in range(6)] for kind in ("read", "unread"))
    worker = pool.start_worker()
    deploy_all(pool, read)
    with meanwhile(pool, worker, "stopped"):
        send(pool, unread)
        ends = pool.broker.end_offsets(pool.topic("requests"), pool.partitions)
        places = [TopicPartition(pool.topic("requests"), p, end if to == "latest" else 0) for p, end in ends.items()]
        wait_for(lambda: not pool.broker.group_members(pool.prefix), "the group to be empty")
        with closing(Consumer(pool.broker.settings | {"group.id": pool.prefix})) as operator:
            assert not any(place.error for place in operator.commit(offsets=places, asynchronous=False))
    await_deployments(pool, unread)
    assert_each_deployed_once(pool, read + unread)


@pytest.mark.parametrize("state", ["stopped", "running"])
def test_partitions_added_to_the_requests_topic_are_read_once(pool, state):
    topic, count = pool.topic("requests"), 5
    names = [f"m-{partition}" for partition in range(count)]
    worker = pool.start_worker()
    deploy_all(pool, ["before"])
    with meanwhile(pool, worker, state):
        pool.broker.admin.create_partitions([NewPartitions(topic, count)])[topic].result(PATIENCE)
        wait_for(lambda: len(pool.broker.producer.list_topics(topic).topics[topic].partitions) == count, "partitions")
        for partition, name in enumerate(names):
            send(pool, [name], partition=partition)
    await_deployments(pool, names)

    pool.restart_workers()
    for partition in range(count):
        deploy_all(pool, [f"after-{partition}"], partition=partition)
    assert_each_deployed_once(pool, ["before", *names])


@pytest.mark.parametrize("state", ["stopped", "running", "frozen"])
@pytest.mark.parametrize("length", [2, 9], ids=["shorter", "longer"])
def test_a_recreated_requests_topic_is_read_from_its_beginning(pool, state, length):
    pool.configure(worker={"session_timeout": "1m"}, kafka={"properties": ["heartbeat.interval.ms=200"]})
    # One that saw no gap reads on from its old place until it notices, and answers those again as duplicates.
    pool.may_read_twice = state != "stopped"
    names = pool.names_on_shard(0, 4 + length)
    old, new = names[:4], names[4:]
    worker = pool.start_worker()
    deploy_all(pool, old)
    with meanwhile(pool, worker, state):
        pool.broker.delete_topics([pool.topic("requests")])
        wait_for(lambda: not pool.broker.topics(pool.topic("requests")), "the old topic to go")
        pool.broker.create_topic(pool.topic("requests"), pool.partitions)
        pool.broker.renew_producer()
        send(pool, new)
    await_deployments(pool, new)
    assert "the topic was recreated" in pool.workers[-1].log

    (forwarded,) = pool.names_on_shard(1, 1)
    deploy_all(pool, [forwarded], partition=0)
    pool.restart_workers()
    pool.submit({"op": "destroy", "machine": old[0], "id": "last"})
    assert pool.wait_for_event(request_id="last", final=True)["status"] == "destroyed"
    assert sorted(event["machine"] for event in pool.events(status="pending")) == sorted([*names, forwarded])


def test_requests_that_expire_after_they_were_read_are_not_taken_for_a_new_topic(pool):
    names = iter(pool.names_on_shard(0, 1000))
    worker = pool.start_worker()
    deploy_all(pool, [next(names), next(names)])
    for answer in pool.broker.admin.delete_records([TopicPartition(pool.topic("requests"), 0, 2)]).values():
        answer.result(PATIENCE)

    def has_checked_since():
        deploy_all(pool, [next(names)])
        offsets = [record.json for record in pool.read("state") if (record.partition, record.key) == (0, "offsets")]
        return any(cursor["landmark"]["next"] > 2 for cursor in offsets[-1]["cursors"])

    wait_for(has_checked_since, "the worker to check what it has read", pause=lambda: time.sleep(1))
    assert "Reading starts again" not in worker.log
