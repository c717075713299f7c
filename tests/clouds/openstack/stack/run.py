"""Starts the services in a temporary folder, fills the cloud, runs a command, and ends them all."""

import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from string import Template

from clouds.openstack.client import send
from clouds.openstack.stack import contents

HERE = Path(__file__).parent
START_SECONDS = 600
SERVICES = ["keystone", "glance", "placement", "neutron", "nova", "cinder", "swift"]
PORTS = [*SERVICES, "swift_account", "swift_container", "swift_object"]
LOGIN = """auth_type = password
auth_url = $keystone/v3
username = admin
password = $password
project_name = admin
user_domain_id = default
project_domain_id = default"""


def reserve_ports(stack):
    """These sockets never listen. They keep each port ours until its service binds it too."""
    urls = {}
    for name in PORTS:
        holder = stack.enter_context(socket.socket())
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        urls[name] = f"http://127.0.0.1:{holder.getsockname()[1]}"
    return urls


def write_configuration(home, urls, password):
    values = urls | {"home": home, "password": password}
    values["login"] = Template(LOGIN).substitute(values)
    for folder in ("etc", "db", "log", *(f"data/{name}" for name in SERVICES)):
        (home / folder).mkdir(parents=True)
    for source in (HERE / "etc").iterdir():
        text = source.read_text()
        if source.suffix == ".conf":
            text = (HERE / "common.conf").read_text() + text
        (home / "etc" / source.name).write_text(Template(text).substitute(values, service=source.stem))


def launch(stack, name, home, urls, password):
    environment = {
        "PATH": "/usr/bin:/bin",
        "HOME": f"{home}/data",
        "TMPDIR": f"{home}/data",
        "LC_ALL": "C.UTF-8",
        "EVENTLET_NO_GREENDNS": "yes",
        "PYTHONWARNINGS": "ignore",
        "PYTHONDONTWRITEBYTECODE": "1",
        "STACK": json.dumps({"home": str(home), "urls": urls, "password": password}),
    }
    # The kernel ends the service if this process is killed outright.
    command = ["setpriv", "--pdeathsig", "KILL", "/usr/bin/python3", "-u", HERE / "services" / f"run_{name}.py"]
    with open(home / "log" / name, "w") as log:
        process = subprocess.Popen(
            command, env=environment, cwd=home, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
        )
    stack.callback(process.wait)
    stack.callback(process.kill)  # The state is throwaway, and Neutron ignores SIGTERM.
    return process


def wait_until_up(name, process, url, home):
    deadline = time.monotonic() + START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        with suppress(OSError):
            send("GET", url)
            return
        time.sleep(0.2)
    log = (home / "log" / name).read_text(errors="replace").splitlines()
    sys.exit("\n".join([*log[-25:], f"{name} did not come up"]))


def start(stack):
    home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="drover-openstack-")))
    urls, password = reserve_ports(stack), secrets.token_hex(12)
    print(f"starting OpenStack; its logs are in {home}/log while it runs", file=sys.stderr)
    write_configuration(home, urls, password)
    processes = {name: launch(stack, name, home, urls, password) for name in SERVICES}
    for name, process in processes.items():
        if name == "nova":
            (home / "others-are-up").touch()
        wait_until_up(name, process, urls[name], home)
        if name == "keystone":
            contents.register_services(urls, password)
    return {"urls": urls, "password": password} | contents.fill(urls, password)


def main():
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda number, frame: sys.exit(128 + number))
    with ExitStack() as stack:
        environment = os.environ | {"DROVER_TEST_OPENSTACK": json.dumps(start(stack))}
        command = stack.enter_context(subprocess.Popen(sys.argv[1:], env=environment))
        stack.callback(command.terminate)
        sys.exit(command.wait())


if __name__ == "__main__":
    main()
