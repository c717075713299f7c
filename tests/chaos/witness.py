"""Reads topics with kafka-python, so that a fault of librdkafka's cannot hide itself."""

import json
from contextlib import closing

from kafka import KafkaConsumer, TopicPartition

from harness.broker import Record
from harness.waiting import wait_for


def connect(brokers, isolation):
    return closing(KafkaConsumer(bootstrap_servers=brokers.split(","), isolation_level=isolation, check_crcs=False))


def read(brokers, topic, partitions):
    """The committed records of a topic, once its open transactions have ended."""
    places = [TopicPartition(topic, partition) for partition in range(partitions)]
    records = []
    with connect(brokers, "read_uncommitted") as consumer:
        ends = consumer.end_offsets(places)
    with connect(brokers, "read_committed") as consumer:
        consumer.assign(places)
        for place in places:
            consumer.seek(place, 0)

        def take():
            for messages in consumer.poll(200, max_records=10000).values():
                records.extend(map(record_of, messages))

        def at_end():
            return all(consumer.position(place) >= ends[place] for place in places)

        wait_for(at_end, f"the end of {topic}", pause=take)
    return records


def record_of(message):
    headers = {name: value.decode() for name, value in message.headers}
    key = message.key and message.key.decode()
    return Record(message.topic, message.partition, message.offset, key, message.value, headers)


def save(records, path):
    """As JSON Lines: each event, with its partition and offset added."""
    lines = (json.dumps(record.json | {"partition": record.partition, "offset": record.offset}) for record in records)
    path.write_text("".join(f"{line}\n" for line in lines))
