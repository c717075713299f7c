"""Releases that erase, fail or are refused."""

from fakes.maas import Status


def test_the_erase_options_are_sent(pool, maas):
    maas.add_machine()
    pool.start_worker()
    for options in ({}, {"erase": True}, {"quick_erase": True, "secure_erase": True}):
        pool.deploy("web-1", options=options)
        assert pool.destroy("web-1")["confirmed"]
    sent = [{name for name, value in each.form.items() if value == "true"} for each in maas.requests("release")]
    assert sent == [set(), {"erase"}, {"erase", "quick_erase", "secure_erase"}]


def test_a_release_that_fails_half_way_is_sent_again(pool, maas):
    maas.add_ready_machines(3)
    pool.start_worker()
    for stage in ("power-off", "releasing", "erasure"):
        pool.deploy(stage, options={"erase": stage == "erasure"})
        maas.spoil_next(stage)
        assert pool.destroy(stage)["confirmed"]
        assert maas.machines_in_use() == []
    assert maas.count("release") == 6


def test_a_machine_that_will_not_be_released_says_why_and_holds_up_no_other(pool, maas):
    maas.add_ready_machines(4)
    pool.start_worker()
    locked, rescued, stuck, _ = (pool.deploy(name)["instance_id"] for name in ("locked", "rescued", "stuck", "fine"))
    maas.machine(locked).locked = True
    maas.set_status(rescued, Status.RESCUE_MODE)
    destroys = pool.submit_all([{"op": "destroy", "machine": name} for name in ("locked", "rescued", "fine")])
    assert destroys[2].wait_for_final_event()["confirmed"]
    assert "is locked in MAAS" in destroys[0].wait_for("retrying")["error"]["message"]
    assert "Rescue mode" in destroys[1].wait_for("retrying")["error"]["message"]
    maas.spoil_next("releasing", "BMC is unreachable", times=10_000)
    pool.submit({"op": "destroy", "machine": "stuck"})
    assert "BMC is unreachable" in pool.wait_for_event(machine="stuck", status="retrying")["error"]["message"]
    assert sorted(maas.machines_in_use()) == sorted([locked, rescued, stuck])

    maas.mend("releasing")
    maas.machine(locked).locked = False
    maas.set_status(rescued, Status.DEPLOYED)
    pool.wait_for_events(4, status="destroyed")
    assert (maas.machines_in_use(), maas.count("release_batch")) == ([], 0)


def test_either_agent_name_or_owner_data_makes_a_machine_ours(pool, maas):
    maas.add_ready_machines(2)
    pool.start_worker()
    maas.machine(pool.deploy("unlabelled")["instance_id"]).owner_data = {}
    maas.machine(pool.deploy("nameless")["instance_id"]).agent_name = ""
    maas.spoil_next("power-off")  # Erases the agent_name of the one that has nothing else.
    for name in ("unlabelled", "nameless"):
        assert pool.destroy(name)["confirmed"]
    assert maas.machines_in_use() == []
