"""Runs the chosen trials, keeps their figures, and reports. A missed target is a result; a failed run is an error."""

import argparse
import os
import resource
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from confluent_kafka import KafkaException

from bench import report
from bench.options import PUBLISHED, parse
from bench.results import Results
from bench.rows import ROWS
from bench.stage import Run, RunFailed, interrupted
from bench.trials import TRIALS, small
from harness.broker import Broker

# The fake fails with RuntimeError, and the waits of the tests' harness with AssertionError.
FAILURES = (RunFailed, OSError, KafkaException, subprocess.SubprocessError, RuntimeError, AssertionError)


class Session:
    def __init__(self, options: argparse.Namespace, results: Results, broker: Broker) -> None:
        self.options = options
        self.results = results
        self.broker = broker
        self.failed: list[str] = []
        self._begun: set[tuple[str, str]] = set()
        self._lock = threading.Lock()

    def _run_of(self, trial: str, contender: str) -> Run:
        options = self.options
        limit = TRIALS[trial].limit * options.patience
        return Run(self.broker, contender, options.settings, options.scale, limit, options.profile)

    def warm_up(self, contender: str) -> None:
        """Otherwise the first contender would meet a broker whose code is not compiled yet."""
        run = self._run_of("small", contender)
        if contender in ("drover", "go"):
            small(replace(run, scale=run.scale / 5, profile=""))

    def measure(self, trial: str, contender: str) -> None:
        if interrupted.is_set():
            return
        run, began, figures = self._run_of(trial, contender), time.monotonic(), None
        try:
            figures = TRIALS[trial].measure(run)
            outcome = report.describe_run(figures)
        except FAILURES as failure:
            self.failed.append(f"{trial} of {contender}")
            outcome = f"FAILED: {failure}"
        with self._lock:
            print(f"{trial}, {contender} ({time.monotonic() - began:.0f} s): {outcome}", flush=True)
            if not interrupted.is_set():
                if (trial, contender) not in self._begun and not self.options.append:
                    self.results.forget(trial, contender)
                self._begun.add((trial, contender))
                if figures:
                    self.results.add(trial, run, figures)
                self.results.save()

    def measure_all(self, jobs: list[tuple[str, str]]) -> None:
        """Contenders take turns within each repeat, so that a slow spell of the machine does not fall on one."""
        busy = [job for job in jobs if not TRIALS[job[0]].mostly_waits]
        if busy:
            self.warm_up(busy[0][1])
        for job in busy * self.options.repeats:
            self.measure(*job)
        with ThreadPoolExecutor(self.options.together) as threads:
            waiting = [job for job in jobs if job not in busy] * self.options.repeats
            for outcome in [threads.submit(self.measure, *job) for job in waiting]:
                outcome.result()


def write_docs(results: Results) -> str | None:
    if reason := report.unfit_for_docs(results):
        return f"bench: the page cannot be made from {results.path}: {reason}"
    results.path = PUBLISHED
    results.save()
    report.write_docs(results)
    return None


def measure(options: argparse.Namespace, results: Results, jobs: list[tuple[str, str]]) -> str | None:
    if not jobs:
        return "bench: none of those contenders takes part in those rows"
    if not os.environ.get("DROVER_BROKERS"):
        return "bench: DROVER_BROKERS is not set: use scripts/bench"
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]  # The Python peer has a connection for each call.
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: interrupted.set())
    session = Session(options, results, Broker(os.environ["DROVER_BROKERS"]))
    try:
        session.measure_all(jobs)
    except FAILURES as failure:
        return f"bench: the warm-up failed: {failure}"
    if interrupted.is_set():
        return "bench: interrupted"
    return f"bench: these runs failed: {', '.join(session.failed)}" if session.failed else None


def main() -> str | None:
    """Returns what went wrong, if anything."""
    options = parse(None)
    trials = [trial for trial in TRIALS if any(trial in ROWS[row].trials for row in options.rows)]
    jobs = [(trial, name) for trial in trials for name in TRIALS[trial].contenders if name in options.contenders]
    if options.list_contenders:
        print(*([] if options.report or options.write_docs else {name for _, name in jobs}))
        return None
    try:
        results = Results(options.results)
    except (OSError, ValueError) as error:
        return f"bench: cannot read {options.results}: {error}"
    if options.write_docs:
        return write_docs(results)
    problem = None if options.report else measure(options, results, jobs)
    print(f"\n{report.plain(report.usage(results, trials))}\n\n{report.plain(report.targets(results, options.rows))}")
    if reason := report.unfit_for_docs(results):
        print(f"\nThe figures in {results.path} are only a guide: {reason}.")
    return problem


sys.exit(main())
