"""Topics that change under a running worker."""

import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource


def shrink(pool, topic):
    limit = ConfigEntry("max.message.bytes", "10000", incremental_operation=AlterConfigOpType.SET)
    admin = AdminClient({"bootstrap.servers": pool.broker.address})
    for done in admin.incremental_alter_configs([ConfigResource("topic", topic, incremental_configs=[limit])]).values():
        done.result()
    pool.wait_for(lambda: pool.broker.topic_setting(topic, "max.message.bytes") == "10000", "the new limit")


def delete(pool, topic):
    pool.broker.delete_topics([topic])
    pool.wait_for(lambda: topic not in pool.broker.topics(pool.prefix), "the topic to go")


@pytest.mark.parametrize("spoil", [shrink, delete])
def test_a_broken_dead_letter_topic_holds_up_nothing(pool, spoil):
    worker = pool.start_worker()
    pool.deploy("first")
    spoil(pool, pool.topic("dead-letter"))
    assert pool.ask(b"junk" * 10000, partition=0)["status"] == "rejected"
    pool.deploy("second")
    assert f"topic {pool.topic('dead-letter')} cannot be written" in worker.log


def test_the_expiry_of_what_was_read_raises_no_alarm(pool):
    """A forwarded request is followed by its transaction's marker, which must not be taken for an unread request."""
    worker = pool.start_worker()
    pool.ask({"machine": pool.names_on_shard(1, 1)[0]}, partition=0)
    worker.terminate()
    admin = AdminClient({"bootstrap.servers": pool.broker.address})
    for done in admin.delete_records([TopicPartition(pool.topic("requests"), each, -1) for each in (0, 1)]).values():
        done.result()

    worker = pool.start_worker()
    pool.deploy(pool.names_on_shard(1, 2)[1])
    assert "expired unread" not in worker.log
