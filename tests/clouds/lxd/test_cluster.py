"""Two real daemons, joined as the members "one" and "two"."""

from collections import Counter

import pytest

from clouds.lxd.adapter import lxd_cloud
from clouds.lxd.server import further_daemon


@pytest.fixture
def members(pool, servers):
    one = servers.enter_context(further_daemon())
    two = servers.enter_context(further_daemon(one.directory))
    pool.add_cloud("local", lxd_cloud(socket=one.socket))
    return one, two


def zones(pool):
    return {each["name"]: each["available"] for each in pool.ask({"op": "inspect", "what": "zones"})["result"]["zones"]}


def test_members_are_zones(pool, members):
    one, _ = members
    pool.start_worker()
    assert zones(pool) == {"one": True, "two": True}
    requests = pool.submit_all([{"machine": f"m{number}"} for number in range(4)])
    deployed = [request.wait_for("deployed") for request in requests]
    assert Counter(event["zone"] for event in deployed) == {"one": 2, "two": 2}
    deployed.append(pool.deploy("placed", placement="zone=two"))
    assert deployed[-1]["zone"] == "two" and all(event["addresses"] for event in deployed)
    locations = {each["name"]: each["location"] for each in one.instances()}
    assert locations == {event["instance_id"]: event["zone"] for event in deployed}
    listed = pool.ask({"op": "inspect", "what": "instances"})["result"]["instances"]
    assert {each["instance_id"]: each["zone"] for each in listed} == locations

    assert pool.ask({"op": "tag", "machine": "placed", "tags": {"a": "b"}})["result"] == {"changed": {"a": "b"}}
    pool.submit_all([{"op": "destroy", "machine": event["machine"]} for event in deployed])
    pool.wait_for_events(5, status="destroyed")
    assert one.names() == []


def test_a_member_that_is_kept_apart_is_used_only_by_name(pool, members):
    one, _ = members
    member = one.get("/cluster/members/two")
    one.call("PUT", "/cluster/members/two", member | {"config": {"scheduler.instance": "manual"}})
    pool.start_worker()
    assert [pool.deploy(name)["zone"] for name in ("a", "b")] == ["one", "one"]
    assert pool.deploy("c", constraints="zones=two")["zone"] == "two"


def test_a_restricted_project_leaves_the_choice_to_the_cluster(pool, members, servers):
    project = servers.enter_context(members[0].new_project())
    project.configure_project({"restricted": "true"})
    pool.start_worker(clouds={"local": {"project": project.project}})
    deployed = pool.deploy("a")
    assert deployed["zone"] == project.instance(deployed["instance_id"])["location"]
    assert "restricted.cluster.target" in pool.ask({"machine": "b", "placement": "zone=two"})["error"]["message"]


def test_a_member_that_is_down_is_avoided_and_its_machines_are_not_taken_for_gone(pool, members):
    one, two = members
    one.call("PATCH", "", {"config": {"cluster.offline_threshold": "11"}})
    pool.start_worker()
    pool.deploy("stranded", placement="zone=two")
    two.stop()
    pool.wait_for(lambda: zones(pool) == {"one": True, "two": False}, "the member to be offline", timeout=180)
    assert [pool.deploy(name, env="other")["zone"] for name in ("a", "b")] == ["one", "one"]
    pool.submit({"op": "destroy", "machine": "stranded"}).wait_for("retrying")
    assert pool.destroy("a", env="other")["confirmed"]
    assert pool.events(machine="stranded", status="destroyed") == []
    pool.may_leave_unfinished = True
