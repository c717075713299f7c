"""Against moto, an EC2 that we did not write."""

import json
import subprocess
from collections import defaultdict

from harness.pool import statuses


def kcat(pool, lines, *options):
    command = ["kcat", "-P", "-b", pool.broker.address, "-t", pool.topic("requests"), *options]
    subprocess.run(command, input="\n".join(lines), text=True, check=True)


def tags(instance):
    return {tag["Key"]: tag["Value"] for tag in instance["Tags"]}


def test_200_requests_from_kcat_make_200_instances_on_three_workers(pool, moto):
    pool.partitions = 6
    pool.add_cloud("aws", moto.cloud(), retry={"long": {"delay": "2s"}})
    workers = pool.start_workers(3)
    names = [f"vm-{number}" for number in range(200)]
    kcat(pool, (f"default/{name}|{json.dumps({'machine': name})}" for name in names[:100]), "-K", "|")
    kcat(pool, (json.dumps({"machine": name}) for name in names[100:]))

    finals = pool.wait_for_events(200, timeout=300, final=True)
    stories = defaultdict(list)
    for event in pool.events():
        stories[event["machine"]].append(event["status"])
    assert stories == {name: ["pending", "started", "deployed"] for name in names}
    in_moto = sorted((tags(instance)["drover-machine"], instance["InstanceId"]) for instance in moto.instances())
    assert in_moto == sorted((final["machine"], final["instance_id"]) for final in finals)
    assert {final["worker"] for final in finals} == {worker.name for worker in workers}


def test_a_resend_creates_nothing_and_a_destroy_terminates(pool, moto):
    pool.add_cloud("aws", moto.cloud())
    pool.start_worker()
    request = {"id": "order-1", "machine": "web-1", "constraints": "cores=2 mem=4G", "tags": {"team": "web & db"}}
    deployed = pool.ask(request)
    assert pool.submit(request).wait_for("duplicate")["outcome"] == "deployed"

    (instance,) = moto.instances()
    assert (instance["InstanceId"], instance["State"]["Name"]) == (deployed["instance_id"], "running")
    assert instance["InstanceType"] == deployed["hardware"]["instance_type"]
    assert {"address": instance["PrivateIpAddress"], "scope": "private"} in deployed["addresses"]
    assert tags(instance)["team"] == "web & db"

    pool.destroy("web-1")
    assert [instance["State"]["Name"] for instance in moto.instances()] == ["terminated"]
    assert statuses(pool.events()) == ["pending", "started", "deployed", "duplicate", "stopping", "destroyed"]
