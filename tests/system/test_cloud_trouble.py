"""A cloud that is down, refuses our key, throttles or hangs: it holds up nothing else, and work resumes by itself."""

import pytest

from harness.clouds import DUMMY_SECRET

ONE_ATTEMPT = {"retry_policy": {"attempts": 1}}


@pytest.mark.parametrize(
    ("spoil", "mend", "code"),
    [("revoke_key", "restore_key", "credentials"), ("go_down", "come_up", "unavailable")],
    ids=["revoked", "down"],
)
def test_a_cloud_pauses_uses_no_attempts_and_resumes_by_itself(pool, ec2, spoil, mend, code):
    pool.add_cloud("sim", {"type": "sim", "boot_time": "10ms"})
    worker = pool.start_worker()
    pool.deploy("before", cloud="aws")
    getattr(ec2, spoil)()
    try:
        waiting = pool.submit_all([{"machine": f"vm-{number}", "cloud": "aws", **ONE_ATTEMPT} for number in range(5)])
        destroy = pool.submit({"op": "destroy", "machine": "before"})
        worker.wait_for_log("(?i)paus")
        assert pool.wait_for_event(status="retrying")["error"]["code"] == code
        pool.deploy("elsewhere", cloud="sim")
    finally:
        getattr(ec2, mend)()

    finals = [request.wait_for_final_event() for request in waiting]
    assert [final["status"] for final in finals] == ["deployed"] * 5
    assert destroy.wait_for_final_event()["status"] == "destroyed"
    assert sorted(ec2.machines_in_use()) == sorted(final["instance_id"] for final in finals)


def test_a_worker_starts_while_its_cloud_refuses_it_and_takes_a_new_key_from_its_file(pool, ec2, tmp_path):
    key = tmp_path / "secret"
    key.write_text("the-wrong-secret\n")
    pool.add_cloud("aws", {"secret_access_key": f"${{file:{key}}}"})
    worker = pool.start_worker()
    request = pool.submit({"machine": "web-1", **ONE_ATTEMPT})
    request.wait_for("pending")
    worker.wait_for_log("(?i)paus")
    key.write_text(f"{DUMMY_SECRET}\n")
    assert request.wait_for_final_event()["status"] == "deployed"


def test_a_request_times_out_while_its_cloud_is_paused(pool, ec2):
    ec2.revoke_key()
    pool.start_worker()
    final = pool.ask({"machine": "web-1", "timeout": "3s"})
    assert (final["status"], final["error"]["code"]) == ("error", "timeout")
    assert "credentials" in final["error"]["message"]


def test_a_refusal_of_one_launch_does_not_pause_the_cloud(pool, ec2):
    ec2.fail_next("RunInstances", "UnauthorizedOperation", None)
    pool.start_worker()
    error = pool.ask({"machine": "forbidden"})["error"]
    assert (error["code"], error["provider_code"]) == ("credentials", "UnauthorizedOperation")
    assert pool.ask({"op": "precheck", "machine": "web-1"})["status"] == "completed"


def test_a_hanging_cloud_holds_up_no_other(pool, ec2):
    pool.add_cloud("aws", {"call_timeout": "10m"})
    pool.add_cloud("sim", {"type": "sim", "boot_time": "10ms"})
    pool.start_worker()
    hang = ec2.hang_next("*", None)
    stuck = pool.submit_all([{"machine": f"vm-{number}", "cloud": "aws"} for number in range(10)])
    hang.wait_until_received()
    pool.deploy("elsewhere", cloud="sim")
    hang.release()
    assert [request.wait_for_final_event()["status"] for request in stuck] == ["deployed"] * 10


def test_hanging_launches_leave_a_thread_for_polls(pool, ec2):
    pool.add_cloud("aws", {"call_timeout": "10m", "max_calls": 4})
    ec2.never_run_next()
    pool.start_worker()
    booting = pool.submit({"machine": "booting"})
    booting.wait_for("started")
    hang = ec2.hang_next("RunInstances", None)
    pool.submit_all([{"machine": f"vm-{number}"} for number in range(8)])
    hang.wait_until_received(3)
    ec2.finish_boot()
    assert booting.wait_for_final_event()["status"] == "deployed"
    assert len(hang.requests) == 3
    hang.release()


@pytest.mark.parametrize(("refusal", "code"), [("RequestLimitExceeded", "throttled"), ("VcpuLimitExceeded", "quota")])
def test_throttling_and_quota_are_waited_out_and_said_once(pool, ec2, refusal, code):
    ec2.fail_next("RunInstances", refusal, 4)
    pool.start_worker()
    request = pool.submit({"machine": "web-1", **ONE_ATTEMPT})
    request.wait_for_final_event()
    assert request.statuses == ["pending", "retrying", "started", "deployed"]
    assert request.events[1]["error"]["code"] == code
    assert len(ec2.instances()) == 1


def test_workers_share_a_rate_that_keeps_ec2_from_throttling(pool, ec2):
    ec2.configure(throttling=True)  # 5 launches at once, then 2 a second.
    pool.add_cloud("aws", {"rate": {"create": {"per_second": 1.8, "burst": 2}}})
    pool.start_workers(2)
    pool.submit_all([{"machine": name} for shard in (0, 1) for name in pool.names_on_shard(shard, 7)])
    pool.wait_for_events(14, status="deployed")
    assert not ec2.errors


def test_failing_polls_fail_no_machine(pool, ec2):
    ec2.never_run_next()
    pool.start_worker()
    request = pool.submit({"machine": "web-1", **ONE_ATTEMPT})
    request.wait_for("started")
    ec2.fail_next("DescribeInstances", "InternalError", 6).wait_until_received(6)
    ec2.finish_boot()
    assert request.wait_for_final_event()["status"] == "deployed"
    assert len(ec2.instances()) == 1


def test_a_destroy_on_a_paused_cloud_is_told_why_it_waits(pool, ec2):
    ec2.configure(boot_time=3600)
    pool.start_worker()
    provision = pool.submit({"machine": "web-1"})
    provision.wait_for("started")
    ec2.revoke_key()
    provision.wait_for("retrying")
    destroy = pool.submit({"op": "destroy", "machine": "web-1"})
    assert destroy.wait_for("retrying")["error"]["code"] == "credentials"
    ec2.restore_key()
    assert destroy.wait_for_final_event()["confirmed"]


def test_the_next_attempt_waits_for_an_instance_that_may_be_invisible(pool, ec2):
    pool.add_cloud("aws", {"visibility_window": "10m", "call_timeout": "2s"})
    ec2.configure(visibility_delay=4)
    ec2.drop_next_reply("RunInstances")
    ec2.fail_next("RunInstances", "InsufficientInstanceCapacity")
    pool.start_worker()
    final = pool.deploy("web-1")
    assert ec2.machines_in_use() == [final["instance_id"]]
    launches = [number for number, call in enumerate(ec2.requests()) if call.action == "RunInstances"]
    (termination,) = [number for number, call in enumerate(ec2.requests()) if call.action == "TerminateInstances"]
    assert termination < launches[-1]


def test_keep_on_error_keeps_an_instance_that_failed_on_quota(pool):
    pool.start_worker()
    options = {"fail": "boot", "fail_kind": "quota"}
    final = pool.ask({"machine": "web-1", "keep_on_error": True, "options": options})
    assert (final["error"]["code"], final["cleanup"]) == ("quota", "kept")
