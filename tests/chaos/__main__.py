"""Runs the scenarios, each in a process of its own, and prints a line for each run."""

import argparse
import json
import logging
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from chaos.faults import SCENARIOS


def positive(text):
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def parse():
    parser = argparse.ArgumentParser("scripts/test chaos", description="Faults on real Kafka: see docs/promises.md.")
    parser.add_argument("--scenario", action="append", choices=SCENARIOS, help="may be repeated; default: all")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6), help="of the first run; default: random")
    parser.add_argument("--runs", type=positive, default=1, help="of the first scenario, with seeds counting up")
    parser.add_argument("--short", action="store_true", help="400 requests, not 2,000, and each fault once")
    parser.add_argument("--jobs", type=positive, default=2, help="runs at a time, besides the outage; default: 2")
    parser.add_argument("--save", type=Path, metavar="DIR", help="keep each run's events there, as JSON Lines")
    parser.add_argument("--inside", type=Path, help=argparse.SUPPRESS)
    return parser.parse_args()


def run_here(arguments):
    from chaos.run import Run

    logging.basicConfig(level=logging.ERROR)
    breaches, figures = Run(arguments.scenario[0], arguments.seed, arguments.short, arguments.inside).perform()
    print(json.dumps({"breaches": breaches, "figures": figures}))


def in_words(figures):
    return ", ".join(f"{count} {name}" for name, count in figures.items())


class Suite:
    def __init__(self, arguments):
        self.arguments = arguments
        self.processes = []
        self.totals = Counter()

    def run(self, scenario, seed):
        directory = Path(tempfile.mkdtemp(prefix=f"drover-chaos-{scenario}-{seed}."))
        options = ["--scenario", scenario, "--seed", str(seed), *["--short"] * self.arguments.short]
        with open(directory / "log", "w") as log:
            command = [sys.executable, "-m", "chaos", *options, "--inside", directory]
            process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, start_new_session=True)
        self.processes.append(process)
        output, _ = process.communicate()
        broken = {"breaches": ["the run broke:", *(directory / "log").read_text().splitlines()[-15:]], "figures": {}}
        return directory, options, json.loads(output) if process.returncode == 0 else broken

    def report(self, directory, options, result):
        name = f"{options[1]}-{options[3]}"
        breaches = result["breaches"]
        self.totals.update(result["figures"])
        print(f"{'FAIL' if breaches else 'ok  '} {name}: {in_words(result['figures'])}", flush=True)
        if self.arguments.save and result["figures"]:
            shutil.copy(directory / "events.jsonl", self.arguments.save / f"{name}.jsonl")
        if not breaches:
            shutil.rmtree(directory)
            return True
        rest = [f"and {len(breaches) - 20} more"] if len(breaches) > 20 else []
        advice = f"logs are in {directory}; to repeat: scripts/test chaos {' '.join(options)}"
        print("\n".join(f"     {line}" for line in [*breaches[:20], *rest, advice]), flush=True)
        return False

    def run_all(self):
        first, *others = dict.fromkeys(self.arguments.scenario or SCENARIOS)
        seed = self.arguments.seed
        runs = [(scenario, seed) for scenario in others] + [(first, seed + n) for n in range(self.arguments.runs)]
        # An outage is mostly waiting, so it takes no place from the others.
        with ThreadPoolExecutor(self.arguments.jobs) as busy, ThreadPoolExecutor(self.arguments.jobs) as idle:
            try:
                started = [(idle if run[0] == "outage" else busy).submit(self.run, *run) for run in runs]
                passed = sum(self.report(*each.result()) for each in as_completed(started))
            finally:
                for executor in (busy, idle):
                    executor.shutdown(wait=False, cancel_futures=True)
                for process in self.processes:
                    process.terminate()
        del self.totals["seconds"]
        print(f"{passed} of {len(runs)} runs passed: {in_words(self.totals)}")
        return passed == len(runs)


def main():
    arguments = parse()
    # By way of an exception, so that brokers and workers are stopped.
    for ending in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(ending, lambda number, frame: sys.exit(128 + number))
    if arguments.inside:
        return run_here(arguments)
    if arguments.save:
        arguments.save.mkdir(parents=True, exist_ok=True)
    return 0 if Suite(arguments).run_all() else 1


sys.exit(main())
