"""While creates are quick, more are committed than there are threads. That must cost no machine anything."""

import pytest

MACHINES = 120


@pytest.fixture
def backlog(pool, ec2):
    """The first 60 launches are answered at once, which opens the queue. A test's fault strikes the next."""
    ec2.land_next_late("RunInstances", 60, after=0)
    pool.submit_all([{"machine": f"vm-{number}"} for number in range(MACHINES)])


def assert_each_has_one_instance(pool, ec2):
    deployed = pool.wait_for_events(MACHINES, status="deployed")
    assert sorted(ec2.machines_in_use()) == sorted(event["instance_id"] for event in deployed)
    assert {event["attempt"] for event in deployed} == {1}


def test_launches_behind_stalled_ones_are_put_off_unsent(pool, ec2, backlog):
    pool.add_cloud("aws", {"max_calls": 4, "call_timeout": "4s"})
    ec2.hang_next("RunInstances", 3)
    pool.start_worker()
    assert_each_has_one_instance(pool, ec2)
    assert "throttled" in {event["error"]["code"] for event in pool.events(status="retrying")}


def test_the_queue_adds_no_calls_in_flight_and_survives_a_kill(pool, ec2, backlog):
    pool.add_cloud("aws", {"max_calls": 4, "call_timeout": "10m"})
    hang = ec2.hang_next("RunInstances", None)
    worker = pool.start_worker()
    hang.wait_until_received(3)
    pool.wait_for_events(60, status="deployed")
    assert len(hang.requests) == 3
    worker.kill()
    ec2.clear_faults()
    pool.start_worker()
    assert_each_has_one_instance(pool, ec2)
