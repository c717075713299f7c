"""The fake EC2 as boto3 sees it."""

from collections import Counter

import pytest

from fakes.ec2 import ACCOUNT, IMAGE, IMAGE_ARM64, SUBNETS, ZONES
from fakes.ec2.sdk import connect, launch, refusal


def tagged(**tags):
    return [{"ResourceType": "instance", "Tags": [{"Key": key, "Value": value} for key, value in tags.items()]}]


def described(client, **filters):
    wanted = [{"Name": name, "Values": values} for name, values in filters.items()]
    reservations = client.describe_instances(Filters=wanted)["Reservations"]
    return {each["InstanceId"]: each for reservation in reservations for each in reservation["Instances"]}


def state_of(client, instance_id):
    return described(client, **{"instance-id": [instance_id]})[instance_id]["State"]["Name"]


def test_an_instance_boots_runs_and_ends(ec2, client):
    ec2.configure(boot_time=600, shutdown_time=600)
    disk = {"DeviceName": "/dev/sdf", "Ebs": {"VolumeSize": 2}}
    tags = tagged(team="<web> & é+")
    new = launch(client, SubnetId="subnet-2", UserData="#!/bin/sh", TagSpecifications=tags, BlockDeviceMappings=[disk])
    assert state_of(client, new) == "pending"

    ec2.advance_clock(600)
    instance = described(client)[new]
    assert instance["State"] == {"Code": 16, "Name": "running"}
    assert instance["Placement"]["AvailabilityZone"] == "us-east-1b"
    assert instance["Tags"] == tags[0]["Tags"]
    assert instance["PrivateIpAddress"] == instance["NetworkInterfaces"][0]["PrivateIpAddress"] == "10.1.0.4"
    assert instance["PublicIpAddress"] == "198.18.0.1"
    assert [each["DeviceName"] for each in instance["BlockDeviceMappings"]] == ["/dev/sda1", "/dev/sdf"]
    assert ec2.instance(new).user_data == b"#!/bin/sh"

    (change,) = client.terminate_instances(InstanceIds=[new])["TerminatingInstances"]
    assert (change["PreviousState"]["Name"], change["CurrentState"]["Name"]) == ("running", "shutting-down")
    assert ec2.machines_in_use() == [new]
    ec2.advance_clock(600)
    assert state_of(client, new) == "terminated"
    assert ec2.machines_in_use() == []
    ec2.advance_clock(3600)
    assert described(client) == {}


def test_boot_times_are_drawn_from_a_range(ec2, client):
    ec2.configure(boot_time=(45, 75))
    launch(client, MaxCount=100)
    times = [each.running_at - each.launched_at for each in ec2.instances()]
    assert 45 <= min(times) < 50 and 70 < max(times) <= 75


def test_a_token_holds_within_one_zone(ec2, client):
    first = launch(client, ClientToken="t", SubnetId="subnet-1")
    assert launch(client, ClientToken="t", SubnetId="subnet-1") == first
    with refusal("IdempotentParameterMismatch"):
        launch(client, ClientToken="t", SubnetId="subnet-1", InstanceType="t3.large")
    second = launch(client, ClientToken="t", SubnetId="subnet-2")
    assert list(described(client, **{"client-token": ["t"]})) == [first, second]

    ec2.terminate_instance(first)
    with refusal("IdempotentInstanceTerminated"):
        launch(client, ClientToken="t", SubnetId="subnet-1")
    ec2.configure(replay_returns_terminated=True)
    assert launch(client, ClientToken="t", SubnetId="subnet-1") == first


def test_a_new_instance_is_invisible_for_a_while(ec2, client):
    ec2.configure(visibility_delay=600)
    new = launch(client)
    assert described(client) == {}
    for call in (client.describe_instances, client.terminate_instances):
        with refusal("InvalidInstanceID.NotFound"):
            call(InstanceIds=[new])
    with refusal("InvalidInstanceID.NotFound"):
        client.create_tags(Resources=[new], Tags=[{"Key": "a", "Value": "b"}])
    ec2.advance_clock(600)
    assert state_of(client, new) == "running"
    ec2.hide(new, 600)
    assert described(client) == {}


def test_instances_hang_die_stop_and_are_preempted(ec2, client):
    ec2.never_run_next()
    ec2.die_next(reason="Server.InsufficientInstanceCapacity")
    hung, dead, stopped = launch(client), launch(client), launch(client)
    spot = launch(client, InstanceMarketOptions={"MarketType": "spot"})
    ec2.stop_instance(stopped)
    ec2.preempt(spot)
    found = described(client)
    assert {key: (each["State"]["Name"], each.get("StateReason", {}).get("Code")) for key, each in found.items()} == {
        hung: ("pending", None),
        dead: ("terminated", "Server.InsufficientInstanceCapacity"),
        stopped: ("stopped", "Client.UserInitiatedShutdown"),
        spot: ("terminated", "Server.SpotInstanceTermination"),
    }
    assert found[spot]["InstanceLifecycle"] == "spot"
    ec2.finish_boot(hung)
    assert state_of(client, hung) == "running"
    assert ec2.machines_in_use() == [hung, stopped]


def test_a_launch_refused_for_capacity_binds_its_token(ec2, client):
    ec2.exhaust_zone("us-east-1a", after=1)
    launch(client, SubnetId="subnet-1")
    with refusal("InsufficientInstanceCapacity", 500):
        launch(client, ClientToken="t", SubnetId="subnet-1")
    launch(client, SubnetId="subnet-2")
    ec2.restore_zone("us-east-1a")
    with refusal("IdempotentParameterMismatch"):
        launch(client, ClientToken="t", SubnetId="subnet-1", InstanceType="t3.large")
    launch(client, ClientToken="t", SubnetId="subnet-1")
    assert len(ec2.instances()) == 3


def test_quota_counts_instances_until_they_are_terminated(ec2, client):
    ec2.configure(quota=2)
    first = launch(client, MaxCount=5)
    assert len(ec2.instances()) == 2
    with refusal("InstanceLimitExceeded"):
        launch(client)
    ec2.terminate_instance(first)
    launch(client)


def test_throttling_allows_five_launches_and_then_two_a_second(ec2, client, monkeypatch):
    now = 1e9
    monkeypatch.setattr(ec2, "now", lambda: now)
    ec2.configure(throttling=True)
    for allowed in (5, 2):
        for _ in range(allowed):
            launch(client)
        with refusal("RequestLimitExceeded", 503):
            launch(client)
        now += 1
    assert len(described(client)) == 7


@pytest.mark.parametrize(
    ("parameters", "code"),
    [
        ({"UserData": "x" * 16385}, "InvalidParameterValue"),
        ({"TagSpecifications": tagged(**{f"k{n}": "v" for n in range(51)})}, "TagLimitExceeded"),
        ({"TagSpecifications": tagged(**{"aws:x": "v"})}, "InvalidParameterValue"),
        ({"ClientToken": "t" * 65}, "InvalidParameterValue"),
        ({"ImageId": "ami-0"}, "InvalidAMIID.NotFound"),
        ({"ImageId": IMAGE_ARM64}, "InvalidParameterValue"),
        ({"InstanceType": "z9.huge"}, "InvalidParameterValue"),
        ({"SubnetId": "subnet-9"}, "InvalidSubnetID.NotFound"),
        ({"SubnetId": "subnet-1", "NetworkInterfaces": [{"DeviceIndex": 0}]}, "InvalidParameterCombination"),
        ({"BlockDeviceMappings": [{"DeviceName": "/dev/sda1", "Ebs": {"VolumeSize": 7}}]}, "InvalidBlockDeviceMapping"),
        ({"KeyName": "other"}, "InvalidKeyPair.NotFound"),
        ({"SecurityGroupIds": ["sg-2"]}, "InvalidGroup.NotFound"),
    ],
)
def test_a_bad_launch_is_refused(ec2, client, parameters, code):
    ec2.configure(key_pairs=["ops"], security_groups=["sg-1"])
    with refusal(code):
        launch(client, **parameters)
    assert ec2.instances() == []


def test_the_limits_themselves_are_allowed(client):
    new = launch(client, UserData="x" * 16384, TagSpecifications=tagged(**{f"k{n}": "v" for n in range(50)}))
    with refusal("TagLimitExceeded"):
        client.create_tags(Resources=[new], Tags=[{"Key": "more", "Value": ""}])
    ids = [new, *(f"i-{n}" for n in range(199))]
    assert list(described(client, **{"instance-id": ids})) == [new]
    with refusal("FilterLimitExceeded"):
        described(client, **{"instance-id": ids, "tag-key": ["k1"]})


def test_filters_follow_changed_tags(client):
    web, db = launch(client, TagSpecifications=tagged(role="web")), launch(client, TagSpecifications=tagged(role="db"))
    assert list(described(client, **{"tag:role": ["w*"]})) == [web]
    assert described(client, **{"tag:role": ["w\\*"]}) == {}
    client.create_tags(Resources=[web], Tags=[{"Key": "role", "Value": "db"}])
    assert described(client, **{"tag:role": ["web"]}) == {}
    assert list(described(client, **{"tag:role": ["db", "web"], "instance-state-name": ["running"]})) == [web, db]
    assert client.describe_tags(Filters=[{"Name": "resource-id", "Values": [web]}])["Tags"] == [
        {"ResourceId": web, "ResourceType": "instance", "Key": "role", "Value": "db"}
    ]
    with refusal("InvalidParameterValue"):
        described(client, colour=["red"])


def test_pages_hold_each_instance_once(ec2, client):
    ours = [ec2.add_instance({"shard": str(n % 3)}).id for n in range(30)]
    pages = client.get_paginator("describe_instances").paginate(
        Filters=[{"Name": "tag:shard", "Values": ["0", "1", "2"]}], PaginationConfig={"PageSize": 7}
    )
    assert list(pages.search("Reservations[].Instances[].InstanceId")) == ours
    assert ec2.count("DescribeInstances") == 5
    with refusal("InvalidParameterCombination"):
        client.describe_instances(InstanceIds=ours, MaxResults=5)


def test_one_bad_id_or_protected_instance_spoils_a_termination(ec2, client):
    guarded, neighbour, elsewhere = (ec2.add_instance(zone=zone).id for zone in (ZONES[0], ZONES[0], ZONES[1]))
    with refusal("InvalidInstanceID.NotFound"):
        client.terminate_instances(InstanceIds=[elsewhere, "i-0"])
    assert len(ec2.machines_in_use()) == 3
    ec2.protect(guarded)
    with refusal("OperationNotPermitted"):
        client.terminate_instances(InstanceIds=[guarded, neighbour, elsewhere])
    assert ec2.machines_in_use() == [guarded, neighbour]


def test_the_catalogue_is_readable(ec2, client):
    assert [zone["ZoneName"] for zone in client.describe_availability_zones()["AvailabilityZones"]] == ZONES
    assert {each["SubnetId"]: each["AvailabilityZone"] for each in client.describe_subnets()["Subnets"]} == SUBNETS
    (image,) = client.describe_images(ImageIds=[IMAGE])["Images"]
    assert (image["Architecture"], image["RootDeviceName"]) == ("x86_64", "/dev/sda1")

    pages = client.get_paginator("describe_instance_types").paginate(
        Filters=[{"Name": "current-generation", "Values": ["true"]}]
    )
    types = {each["InstanceType"]: each for each in pages.search("InstanceTypes")}
    assert ec2.count("DescribeInstanceTypes") == 2
    assert "m1.small" not in types
    assert types["t4g.medium"]["MemoryInfo"]["SizeInMiB"] == 4096
    assert types["t4g.medium"]["ProcessorInfo"]["SupportedArchitectures"] == ["arm64"]

    ec2.withdraw_type("t3.micro", ZONES[0])
    offerings = client.describe_instance_type_offerings(LocationType="availability-zone")["InstanceTypeOfferings"]
    zones_of = Counter(each["InstanceType"] for each in offerings)
    assert (zones_of["t3.micro"], zones_of["t3.small"]) == (2, 3)
    with refusal("Unsupported"):
        launch(client, SubnetId="subnet-1")


def test_keys_are_checked_and_can_be_revoked(ec2, client):
    ec2.configure(keys={"dummy-key": "dummy-secret"})
    sts = connect(ec2.url, "sts")
    assert sts.get_caller_identity()["Account"] == ACCOUNT
    with refusal("SignatureDoesNotMatch", 403):
        connect(ec2.url, "sts", secret="wrong").get_caller_identity()
    ec2.revoke_key("dummy-key")
    with refusal("InvalidClientTokenId", 403):
        sts.get_caller_identity()
    with refusal("AuthFailure", 401):
        launch(client)
    ec2.restore_key("dummy-key")
    launch(client)
