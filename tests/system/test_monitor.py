"""Probes, metrics and logs."""

import json
import socket

from harness.monitor import LISTENING, fetch, metrics, port_of


def await_metric(pool, worker, series, value):
    pool.wait_for(lambda: metrics(worker)[series] == value, f"{series} to be {value}")


def test_metrics_count_what_happened(pool, ec2):
    worker = pool.start_worker(worker=LISTENING)
    ec2.fail_next("RunInstances", "InsufficientInstanceCapacity")
    pool.deploy("a")
    ec2.fail_next("RunInstances", "InvalidParameterValue")
    pool.ask({"machine": "b"})
    await_metric(pool, worker, 'drover_jobs{cloud="aws",status="error"}', 1)
    expected = {
        'drover_jobs{cloud="aws",status="deployed"}': 1,
        'drover_jobs{cloud="aws",status="pending"}': 0,
        'drover_shards{state="serving"}': 2,
        'drover_calls_total{cloud="aws",kind="create"}': 3,
        'drover_errors_total{cloud="aws",kind="no-capacity"}': 1,
        'drover_errors_total{cloud="aws",kind="permanent"}': 1,
        'drover_retries_total{cloud="aws",kind="no-capacity"}': 1,
        'drover_retries_total{cloud="aws",kind="permanent"}': 0,
        'drover_events_total{status="pending"}': 2,
        'drover_deploy_duration_seconds_count{cloud="aws"}': 1,
        'drover_deploy_duration_seconds_bucket{cloud="aws",le="+Inf"}': 1,
        "drover_jobs_held": 0,
    }
    seen = metrics(worker)
    assert {series: seen[series] for series in expected} == expected
    assert seen["drover_commit_duration_seconds_count{}"] >= 4


def test_gauges_show_waiting_calls_a_pause_and_a_hold(pool, ec2):
    pool.add_cloud("aws", {"max_calls": 1})
    worker = pool.start_worker(worker=LISTENING)
    launch = ec2.withhold_next_reply("RunInstances")
    pool.submit_all([{"machine": name} for name in "abcd"])
    launch.wait_until_applied()
    await_metric(pool, worker, 'drover_calls_waiting{cloud="aws"}', 3)
    ec2.revoke_key()
    launch.release()
    await_metric(pool, worker, 'drover_cloud_paused{cloud="aws"}', 1)
    await_metric(pool, worker, 'drover_calls_waiting{cloud="aws"}', 0)
    ec2.restore_key()
    pool.wait_for_events(4, status="deployed")
    await_metric(pool, worker, 'drover_cloud_paused{cloud="aws"}', 0)

    worker.terminate()
    pool.configure(clouds={"aws": None})
    await_metric(pool, pool.start_worker(worker=LISTENING), "drover_jobs_held", 4)


def test_a_worker_is_healthy_while_it_waits_for_kafka_and_ready_only_when_it_serves(pool, servers):
    silent = f"127.0.0.1:{servers.enter_context(socket.create_server(('127.0.0.1', 0))).getsockname()[1]}"
    waiting = pool.start_worker(wait=False, worker=LISTENING, kafka={"brokers": silent})
    assert [fetch(waiting, path)[0] for path in ("/healthz", "/readyz", "/other")] == [200, 503, 404]
    assert fetch(waiting, "/healthz", "POST")[0] == 405
    waiting.kill()
    worker = pool.start_worker(worker=LISTENING)
    pool.wait_for(lambda: fetch(worker, "/readyz") == (200, "ok\n"), "readiness")


def test_a_second_worker_on_the_same_port_works_and_takes_it_over(pool):
    first = pool.start_worker(worker=LISTENING)
    port = port_of(first)
    second = pool.start_worker(worker={"listen": f"127.0.0.1:{port}"})
    assert "is in use" in second.log
    first.terminate()
    assert port_of(second) == port


def test_a_bad_address_names_its_line(pool):
    path = pool.write_config(worker={"listen": "nonsense"})
    assert "worker.listen: must be HOST:PORT" in pool.drover.run("check", "--config", path, status=2).stderr


def test_json_logs_name_the_request_the_machine_and_the_cloud(pool):
    worker = pool.start_worker(worker={"log_format": "json"})
    pool.deploy("web-1", id="order-1")
    (line,) = [each for each in map(json.loads, worker.log.splitlines()) if each["message"].startswith("deployed")]
    assert (line["request_id"], line["env"], line["machine"], line["cloud"]) == ("order-1", "default", "web-1", "sim")
