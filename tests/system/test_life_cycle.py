"""Provision, destroy, retry and precheck, on the sim cloud."""

import pytest

from harness.pool import statuses

NEVER_BOOTS = {"fail": "hang"}


def outcome(event):
    return event["status"], event.get("error", {}).get("code")


def test_a_destroyed_name_is_free_for_a_new_life(pool):
    pool.start_worker()
    first = pool.deploy("web-1")
    assert outcome(pool.ask({"machine": "web-1"})) == ("rejected", "conflict")

    destroy = pool.submit({"op": "destroy", "machine": "web-1"})
    destroyed = destroy.wait_for_final_event()
    assert destroy.statuses == ["stopping", "destroyed"]
    assert (destroyed["instance_id"], destroyed["confirmed"]) == (first["instance_id"], True)
    assert pool.destroy("web-1")["status"] == "completed"

    second = pool.deploy("web-1")
    assert second["uid"] != first["uid"]
    assert outcome(pool.destroy("web-1", uid=first["uid"])) == ("rejected", "conflict")
    assert pool.destroy("web-1", uid=second["uid"])["status"] == "destroyed"


def test_environments_are_separate_namespaces(pool):
    pool.start_worker()
    assert pool.deploy("web-1", env="a")["instance_id"] != pool.deploy("web-1", env="b")["instance_id"]
    pool.destroy("web-1", env="a")
    assert statuses(pool.events(env="b")) == ["pending", "started", "deployed"]


def test_requests_that_cannot_apply_are_rejected_with_the_reason(pool):
    pool.start_worker()
    pool.deploy("web-1")
    assert outcome(pool.destroy("nobody")) == ("rejected", "unknown-machine")
    assert outcome(pool.ask({"op": "retry", "machine": "nobody"})) == ("rejected", "unknown-machine")
    assert outcome(pool.ask({"op": "retry", "machine": "web-1"})) == ("rejected", "conflict")
    assert outcome(pool.ask({"machine": "web-2", "cloud": "mars"})) == ("rejected", "unknown-cloud")
    assert outcome(pool.ask({"machine": "web-2", "options": {"colour": "red"}})) == ("rejected", "invalid-request")
    pool.deploy("web-2")


def test_a_resend_is_a_duplicate_before_and_after_the_end_and_after_a_restart(pool):
    pool.start_worker()
    request = {"id": "order-1", "machine": "web-1", "options": NEVER_BOOTS}
    original = pool.submit(request)
    original.wait_for("started")
    assert "outcome" not in pool.submit(request).wait_for("duplicate")

    pool.destroy("web-1")
    pool.restart_workers()
    assert pool.submit(request).wait_for("duplicate")["outcome"] == "cancelled"
    assert len(pool.events(status="pending")) == 1


def test_a_resent_destroy_spares_the_next_life(pool):
    pool.start_worker()
    destroy = {"id": "bye", "op": "destroy", "machine": "web-1"}
    pool.deploy("web-1")
    pool.ask(destroy)
    second = pool.deploy("web-1")
    assert pool.submit(destroy).wait_for("duplicate")["outcome"] == "destroyed"
    assert pool.events(uid=second["uid"], status="stopping") == []


def test_the_same_id_with_other_content_is_a_conflict(pool):
    pool.start_worker()
    pool.deploy("web-1", id="order-1")
    assert outcome(pool.ask({"id": "order-1", "machine": "web-1", "constraints": "cores=8"})) == (
        "rejected",
        "conflict",
    )


def test_a_slow_boot_delays_nothing_else_on_its_partition(pool):
    pool.partitions = 1
    pool.start_worker()
    slow = pool.submit({"machine": "slow", "options": {"boot_time": "10m"}})
    slow.wait_for("started")
    for request in pool.submit_all([{"machine": f"quick-{number}"} for number in range(10)]):
        assert request.wait_for_final_event()["status"] == "deployed"
    assert slow.statuses == ["pending", "started"]
    assert pool.destroy("slow")["status"] == "destroyed"


def test_retry_keeps_the_life_and_takes_new_fields(pool):
    pool.start_worker()
    failed = pool.ask({"machine": "web-1", "base": "ubuntu@22.04", "options": {"fail": "create"}})
    assert failed["status"] == "error"
    assert outcome(pool.ask({"machine": "web-1"})) == ("rejected", "conflict")
    assert pool.ask({"op": "retry", "machine": "web-1"})["status"] == "error"

    final = pool.ask({"op": "retry", "machine": "web-1", "options": {"boot_time": "10ms"}})
    assert (final["status"], final["op"], final["uid"]) == ("deployed", "retry", failed["uid"])
    assert final["base"] == "ubuntu@22.04"


def test_a_machine_in_error_can_be_destroyed(pool):
    pool.start_worker()
    pool.ask({"machine": "web-1", "options": {"fail": "plan"}})
    assert pool.destroy("web-1")["status"] == "destroyed"
    pool.deploy("web-1")


def test_a_destroy_that_the_cloud_refuses_ends_only_when_forced(pool):
    pool.start_worker()
    pool.deploy("web-1", options={"fail": "destroy"})
    patient = pool.submit({"op": "destroy", "machine": "web-1"})
    patient.wait_for("retrying")
    forced = pool.submit({"op": "destroy", "machine": "web-1", "force": True})
    forced.wait_for_final_event()
    patient.wait_for_final_event()
    assert [event["confirmed"] for event in pool.events(status="destroyed")] == [False]
    pool.deploy("web-1")


def test_timeout_ends_a_request_and_removes_its_instance(pool):
    pool.start_worker()
    request = pool.submit({"machine": "web-1", "timeout": "4s", "options": NEVER_BOOTS})
    assert outcome(request.wait_for_final_event()) == ("error", "timeout")
    assert request.wait_for("cleaned")["instance_id"] == request.wait_for("started")["instance_id"]


def test_deploy_timeout_replaces_an_instance_while_replacements_remain(pool):
    pool.start_worker()
    limits = {"deploy_timeout": "300ms", "retry_policy": {"replacements": 1}}
    assert pool.ask({"machine": "web-1", "options": NEVER_BOOTS, **limits})["status"] == "error"
    started = [event["instance_id"] for event in pool.events(status="started")]
    assert len(set(started)) == len(started) == 2
    assert [event["instance_id"] for event in pool.wait_for_events(2, status="cleaned")] == started


def test_keep_on_error_leaves_the_failed_instance_until_it_is_destroyed(pool):
    pool.start_worker()
    final = pool.ask({"machine": "web-1", "keep_on_error": True, "options": {"fail": "boot"}})
    assert (outcome(final), final["cleanup"]) == (("error", "deploy-failed"), "kept")
    pool.restart_workers()
    assert pool.destroy("web-1")["instance_id"] == final["instance_id"]
    assert statuses(pool.events()) == ["pending", "started", "error", "stopping", "destroyed"]


def test_precheck_says_what_would_be_chosen_and_takes_no_name(pool):
    pool.start_worker()
    final = pool.ask({"op": "precheck", "machine": "web-1", "constraints": "cores=2"})
    assert final["status"] == "completed"
    assert final["result"]["zone"]
    assert "uid" not in final
    pool.deploy("web-1")


def test_precheck_says_why_a_provision_would_fail(pool):
    pool.start_worker()
    final = pool.ask({"op": "precheck", "machine": "web-1", "options": {"fail": "plan"}})
    assert final["status"] == "failed"
    assert final["error"]["message"] == pool.ask({"machine": "web-1", "options": {"fail": "plan"}})["error"]["message"]


def test_an_overloaded_cloud_rejects_provisions_but_not_destroys_or_other_clouds(pool):
    pool.add_cloud("busy", {"type": "sim", "boot_time": "10m", "max_jobs": 2})
    pool.add_cloud("idle", {"type": "sim", "boot_time": "10ms"})
    pool.start_worker()
    for name in ("a", "b"):
        pool.submit({"machine": name, "cloud": "busy"}).wait_for("started")
    third = {"id": "third", "machine": "c", "cloud": "busy", "options": {"boot_time": "10ms"}}
    assert outcome(pool.ask(third)) == ("rejected", "overloaded")
    pool.deploy("d", cloud="idle")

    assert pool.destroy("a")["status"] == pool.destroy("b")["status"] == "destroyed"
    assert pool.ask(third)["status"] == "deployed"


@pytest.mark.parametrize("step", ["plan", "create"])
def test_a_permanent_error_ends_its_own_machine_at_once(pool, step):
    pool.start_worker()
    bad, good = pool.submit_all(
        [{"machine": "bad", "options": {"fail": step, "fail_kind": "permanent"}}, {"machine": "ok"}]
    )
    assert outcome(bad.wait_for_final_event()) == ("error", "provider-error")
    assert bad.statuses == ["pending", "error"]
    assert good.wait_for_final_event()["status"] == "deployed"


@pytest.mark.parametrize(
    ("kind", "code"), [("transient", "unavailable"), ("no-capacity", "no-capacity"), ("cloud-down", "unavailable")]
)
def test_errors_that_use_attempts_end_when_those_run_out(pool, kind, code):
    pool.start_worker()
    options = {"fail": "create", "fail_kind": kind}
    assert outcome(pool.ask({"machine": "web-1", "options": options, "retry_policy": {"attempts": 2}})) == (
        "error",
        code,
    )


@pytest.mark.parametrize("kind", ["throttled", "quota"])
def test_throttling_and_quota_use_no_attempt_and_wait_until_the_timeout(pool, kind):
    pool.start_worker()
    options = {"fail": "create", "fail_kind": kind}
    request = pool.submit({"machine": "web-1", "options": options, "retry_policy": {"attempts": 1}, "timeout": "4s"})
    final = request.wait_for_final_event()
    assert request.statuses == ["pending", "retrying", "error"]
    assert request.events[1]["error"]["code"] == kind
    assert final["error"]["code"] == "timeout"
    assert request.events[1]["error"]["message"] in final["error"]["message"]


def test_a_credentials_error_is_the_machines_own_if_the_cloud_checks_out(pool):
    pool.start_worker()
    options = {"fail": "create", "fail_kind": "credentials"}
    assert outcome(pool.ask({"machine": "bad", "options": options})) == ("error", "credentials")
    pool.deploy("good")


def test_failed_instances_are_replaced_twice_and_each_is_cleaned_before_the_next(pool):
    pool.start_worker()
    assert outcome(pool.ask({"machine": "web-1", "options": {"fail": "boot"}})) == ("error", "deploy-failed")
    pool.wait_for_events(3, status="cleaned")
    steps = [event for event in pool.events() if event["status"] in ("started", "cleaned")]
    assert statuses(steps) == ["started", "cleaned"] * 3
    assert [event["attempt"] for event in steps[::2]] == [1, 2, 3]
    assert [event["instance_id"] for event in steps[::2]] == [event["instance_id"] for event in steps[1::2]]
