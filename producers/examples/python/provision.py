"""Provisions a machine and prints its events until the last. Exits with 0 if it was deployed.

pip install confluent-kafka
DROVER_BROKERS=127.0.0.1:9092 python3 provision.py [MACHINE [PREFIX]]
"""

import json
import os
import sys
import uuid

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer, TopicPartition

BROKERS = os.environ.get("DROVER_BROKERS", "127.0.0.1:9092")


def read_from_now(topic: str) -> Consumer:
    # The client wants a group's name, but with assign() it joins none.
    settings = {"group.id": "example", "enable.auto.commit": False, "isolation.level": "read_committed"}
    consumer = Consumer({"bootstrap.servers": BROKERS, **settings})
    found = consumer.list_topics(topic, timeout=30).topics[topic]
    if found.error:
        raise KafkaException(found.error)
    # Numbers, since a logical "end" would be looked up later, perhaps after our first event.
    ends = {p: consumer.get_watermark_offsets(TopicPartition(topic, p), timeout=30)[1] for p in found.partitions}
    consumer.assign([TopicPartition(topic, partition, end) for partition, end in ends.items()])
    return consumer


def check_delivery(error: KafkaError | None, _: Message) -> None:
    if error:
        raise KafkaException(error)


def main(machine: str = "web-1", prefix: str = "drover") -> int:
    consumer = read_from_now(f"{prefix}.status")
    request = {"id": str(uuid.uuid4()), "machine": machine, "requested_by": "python-example"}
    producer = Producer({"bootstrap.servers": BROKERS, "enable.idempotence": True})
    producer.produce(f"{prefix}.requests", json.dumps(request), f"default/{machine}", on_delivery=check_delivery)
    producer.flush()

    while True:
        record = consumer.poll(1)
        if record is None:
            continue
        if record.error():
            raise KafkaException(record.error())
        event = json.loads(record.value() or "{}")
        if event.get("request_id") != request["id"]:
            continue
        print(event["status"], event.get("error", {}).get("message") or event.get("instance_id", ""))
        if event["final"]:
            consumer.close()
            return 0 if event["status"] == "deployed" else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
