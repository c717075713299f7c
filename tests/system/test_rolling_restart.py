"""An upgrade: each worker in turn is stopped and started again, while requests keep coming."""

import fcntl
import os
import subprocess
from pathlib import Path

import pytest

from harness.pool import DEPLOYMENT
from harness.waiting import PATIENCE, wait_for


def test_a_rolling_restart_of_three_workers_under_load_loses_and_repeats_nothing(pool, ec2):
    pool.partitions = 6
    ec2.configure(boot_time=3600, latency=0.05)
    requests = []

    def send_some():
        """Half of them to a partition that is mostly not their home, so that forwards are in flight too."""
        for record in ({}, {"partition": len(requests) // 20 % pool.partitions}):
            requests.extend(pool.submit_all([{"machine": f"m-{len(requests) + n}"} for n in range(10)], **record))

    for worker in pool.start_workers(3):
        launches = ec2.count("RunInstances")
        send_some()
        pool.wait_for(lambda before=launches: ec2.count("RunInstances") > before, "launches to be under way")
        worker.terminate()
        send_some()
        pool.start_worker(worker.name)
        ec2.finish_boot()
    ec2.configure(boot_time=0)
    ec2.finish_boot()

    finals = pool.wait_for_events(len(requests), final=True)
    assert [request.statuses for request in requests] == [DEPLOYMENT] * len(requests)
    assert sorted(instance.id for instance in ec2.instances()) == sorted(final["instance_id"] for final in finals)
    assert len(ec2.machines_in_use()) == len(requests)


def test_sigterm_ends_a_worker_whose_log_nobody_reads(pool):
    if "thread" in pool.drover.sanitizers:
        pytest.skip("ThreadSanitizer holds a signal back until the blocked write returns")
    pool.init()
    config = pool.write_config(worker={"shutdown_timeout": "1s"})
    with pool.drover.start("worker", "--config", config, stderr=subprocess.PIPE) as worker:
        try:
            fcntl.fcntl(worker.stderr, fcntl.F_SETPIPE_SZ, os.sysconf("SC_PAGESIZE"))
            pool.submit_all([b"junk"] * 1000)
            wait_for(lambda: "pipe_write" in Path(f"/proc/{worker.pid}/wchan").read_text(), "the log to block")
            worker.terminate()
            assert worker.wait(PATIENCE) == 0
        finally:
            worker.kill()
