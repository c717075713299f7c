"""Several clouds in trouble at once, beside a sound one."""

from fakes.ec2 import FakeEC2
from fakes.maas import API_KEY, FakeMAAS
from harness.clouds import DUMMY_KEY, DUMMY_SECRET, ec2_cloud, maas_cloud
from harness.pool import DEPLOYMENT

NEW_KEY = "new-consumer:new-token:new-maas-secret"
COUNT = 12  # More than the threads of any one cloud.


def submit(pool, cloud):
    once = {"cloud": cloud, "retry_policy": {"attempts": 1}}
    return pool.submit_all([{"machine": f"{cloud}-{number}", **once} for number in range(COUNT)])


def deployed_instances(requests):
    finals = [request.wait_for_final_event() for request in requests]
    assert [final["status"] for final in finals] == ["deployed"] * len(requests)
    return sorted(final["instance_id"] for final in finals)


def test_a_sound_cloud_waits_for_neither_a_hanging_one_nor_one_whose_key_is_revoked(pool, ec2, servers, tmp_path):
    hanging = servers.enter_context(FakeEC2(keys={DUMMY_KEY: DUMMY_SECRET}))
    maas = servers.enter_context(FakeMAAS())
    maas.add_ready_machines(COUNT + 1)
    key_file = tmp_path / "maas-key"
    key_file.write_text(f"{API_KEY}\n")
    # No call ends by its timeout here, so whatever waited for one would wait until the test failed.
    pool.add_cloud("hanging", ec2_cloud(hanging.url), call_timeout="1h")
    pool.add_cloud("revoked", maas_cloud(maas.endpoint), api_key=f"${{file:{key_file}}}", retry=pool.settings["retry"])
    workers = pool.start_workers(2)
    before = {cloud: pool.deploy(f"before-{cloud}", cloud=cloud)["instance_id"] for cloud in ("hanging", "revoked")}

    hang = hanging.withhold_next_reply("*", None)
    maas.revoke_key(API_KEY)
    stuck, refused = submit(pool, "hanging"), submit(pool, "revoked")
    hang.wait_until_received(2)
    for worker in workers:
        worker.wait_for_log("cloud paused: credentials.*cloud=revoked")
    sound = submit(pool, "aws")
    assert deployed_instances(sound) == sorted(ec2.machines_in_use())
    assert [request.statuses for request in sound] == [DEPLOYMENT] * COUNT
    assert len(pool.events(final=True)) == len(before) + COUNT

    hang.release()
    assert sorted([*deployed_instances(stuck), before["hanging"]]) == sorted(hanging.machines_in_use())
    assert len(pool.events(cloud="revoked", final=True)) == 1

    maas.configure(keys={NEW_KEY: maas.keys[API_KEY]})
    key_file.write_text(f"{NEW_KEY}\n")
    assert sorted([*deployed_instances(refused), before["revoked"]]) == sorted(maas.machines_in_use())
