"""The faults and the serving that every fake shares, seen through the fake EC2."""

import base64
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import pytest
from botocore.exceptions import ConnectionClosedError, EndpointConnectionError

from fakes.ec2.sdk import connect, launch, refusal
from fakes.process import FakeProcess


@pytest.fixture
def background():
    with ThreadPoolExecutor() as pool:
        yield pool


def test_only_the_next_calls_of_one_action_fail(ec2, client):
    ec2.fail_next("RunInstances", "Unavailable", 2, retry_after=7)
    client.describe_instances()
    for _ in range(2):
        with refusal("Unavailable", 503) as caught:
            launch(client)
        assert caught.value.response["ResponseMetadata"]["HTTPHeaders"]["retry-after"] == "7"
    assert [launch(client)] == ec2.machines_in_use()
    assert (ec2.count("RunInstances"), ec2.count(), ec2.errors) == (3, 4, {"Unavailable": 2})
    assert ec2.connections == 1


def test_a_failed_call_may_have_been_applied(ec2, client):
    ec2.fail_next("*", "InternalError", applied=True)
    with refusal("InternalError", 500):
        launch(client)
    assert len(ec2.instances()) == 1


@pytest.mark.parametrize("fault", ["drop_next_reply", "cut_next_reply"])
def test_a_spoilt_reply_leaves_the_instance(ec2, client, fault):
    getattr(ec2, fault)("RunInstances")
    with pytest.raises(ConnectionClosedError):
        launch(client)
    assert len(ec2.instances()) == 1


def test_a_withheld_reply_comes_on_release(ec2, client, background):
    fault = ec2.withhold_next_reply("RunInstances")
    call = background.submit(launch, client)
    fault.wait_until_applied()
    (instance,) = ec2.machines_in_use()
    client.describe_instances()
    assert not call.done()
    fault.release()
    assert call.result() == instance


def test_a_late_call_lands_after_its_caller_has_gone(ec2, client):
    fault = ec2.land_next_late("RunInstances", disconnect=True)
    with pytest.raises(ConnectionClosedError):
        launch(client)
    assert ec2.instances() == []
    fault.release()
    assert len(ec2.instances()) == 1


def test_a_late_call_can_land_by_itself(ec2, client):
    ec2.land_next_late("RunInstances", after=0.05)
    assert [launch(client)] == ec2.machines_in_use()


def test_a_hung_call_never_lands(ec2, client, background):
    fault = ec2.hang_next("RunInstances", None)
    call = background.submit(launch, client)
    fault.wait_until_received()
    with pytest.raises(TimeoutError):
        fault.wait_until_applied(timeout=0.05)
    ec2.clear_faults()
    assert isinstance(call.exception(), ConnectionClosedError)
    assert [launch(client)] == ec2.machines_in_use()


def test_latency_delays_the_reply(ec2, client):
    ec2.configure(latency=0.2)
    began = time.monotonic()
    launch(client)
    assert time.monotonic() - began >= 0.19


def test_the_same_seed_loses_the_same_replies(ec2, client, background):
    def losses(seed):
        ec2.lose_replies(0.5, seed)
        return [background.submit(launch, client).exception() is not None for _ in range(20)]

    first = losses(1)
    assert 0 < sum(first) < 20
    assert losses(1) == first != losses(2)
    assert len(ec2.instances()) == 60


def test_an_error_can_echo_the_request(ec2, client):
    ec2.echo_next_request("RunInstances", "InvalidParameterValue")
    with refusal("InvalidParameterValue") as caught:
        launch(client, UserData="password: hunter2")
    assert base64.b64encode(b"password: hunter2").decode() in str(caught.value)
    assert "Credential=dummy-key" in str(caught.value)


def test_an_endless_reply_holds_up_no_other(ec2, client):
    ec2.endless_next_reply("DescribeImages")
    with closing(HTTPConnection("127.0.0.1", ec2.port)) as connection:
        connection.request("POST", "/", "Action=DescribeImages")
        assert len(connection.getresponse().read(20_000_000)) == 20_000_000
        launch(client)


def test_a_cloud_that_is_down_refuses_connections(ec2, client):
    ec2.go_down()
    with pytest.raises(EndpointConnectionError):
        launch(client)
    ec2.come_up()
    launch(client)


def test_a_body_may_wait_for_permission_and_the_next_request_follow_at_once(ec2):
    with socket.create_connection(("127.0.0.1", ec2.port), timeout=60) as raw, raw.makefile("rb") as replies:
        raw.sendall(b"POST / HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 8\r\n\r\n")
        assert replies.readline() == b"HTTP/1.1 100 Continue\r\n"
        raw.sendall(b"Action=AGET /?Action=B HTTP/1.1\r\nConnection: close\r\n\r\n")
        assert replies.read().count(b"HTTP/1.1 401") == 2
    assert ec2.calls == {"A": 1, "B": 1}


def test_a_fake_in_a_process_is_controlled_over_http():
    with FakeProcess("ec2", boot_time=[600, 700]) as ec2:
        client = connect(ec2.url)
        ec2.fail_next("RunInstances", "Unavailable")
        with refusal("Unavailable", 503):
            launch(client)
        new = launch(client)
        assert [(each["id"], each["state"]) for each in ec2.instances()] == [(new, "pending")]
        assert ec2.statistics()["calls"] == {"RunInstances": 2}
        with pytest.raises(RuntimeError, match="unknown setting boot"):
            ec2.configure(boot=1)
        with pytest.raises(RuntimeError, match="no control named perform"):
            ec2.perform()
