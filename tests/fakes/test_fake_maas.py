"""The fake MAAS refuses and misbehaves as the real one does, also where drover never leads it."""

import json
import secrets
import time
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlencode

import pytest

from fakes.maas import API_KEY, FakeMAAS, Status
from fakes.process import FakeProcess


@pytest.fixture
def maas():
    with FakeMAAS() as fake:
        yield fake


def call(maas, path, form=None, *, nonce=None, age=0):
    """Gives the JSON of a 200, and otherwise the status."""
    consumer, token, secret = API_KEY.split(":")
    oauth = {"signature_method": "PLAINTEXT", "consumer_key": consumer, "token": token, "signature": f"%26{secret}"}
    oauth |= {"nonce": nonce or secrets.token_hex(8), "timestamp": int(time.time() - age)}
    headers = {"Authorization": "OAuth " + ", ".join(f'oauth_{name}="{value}"' for name, value in oauth.items())}
    with closing(HTTPConnection(maas.url.removeprefix("http://"), timeout=60)) as connection:
        method, body = ("GET", None) if form is None else ("POST", urlencode(form, doseq=True))
        connection.request(method, f"/MAAS/api/2.0/{path}", body, headers)
        reply = connection.getresponse()
        return json.load(reply) if reply.status == 200 else reply.status


def test_what_is_refused(maas):
    assert call(maas, "zones") == 404
    assert call(maas, "machines/?op=acquire", {}) == 400
    for query in ("limit=1", "status=10", "status=Allocated", "zone=", "storage=my-disk:1"):
        assert call(maas, f"machines/?{query}") == 400
    for form, status in (({"hostname": "x"}, 400), ({"system_id": ""}, 500), ({"interfaces": "a:space=x"}, 404)):
        assert call(maas, "machines/?op=allocate", form) == status
    assert call(maas, "zones/", age=400) == 401
    assert call(maas, "machines/?op=allocate", {}, nonce="once") == 409
    assert call(maas, "zones/", nonce="once", age=-400) != 401
    assert call(maas, "zones/", nonce="once") == 401


def test_agent_name_can_be_searched_for_but_is_never_shown(maas):
    taken, free = maas.add_machine(cores=1), maas.add_machine()
    machine = call(maas, "machines/?op=allocate&cpu_count=4", {"agent_name": "mark"})
    assert machine["system_id"] == taken and "mark" not in json.dumps(machine)
    assert [each["system_id"] for each in call(maas, "machines/?agent_name=mark")] == [taken]
    assert [each["system_id"] for each in call(maas, "machines/?agent_name=")] == [free]


def test_a_ready_machine_can_be_deployed_and_gets_its_addresses_after_the_reply(maas):
    path = f"machines/{maas.add_machine()}/"
    reply = call(maas, f"{path}?op=deploy", {})
    assert (reply["status"], reply["owner"], reply["ip_addresses"]) == (Status.DEPLOYING, "drover", [])
    assert call(maas, path)["ip_addresses"] == ["10.0.0.2"]
    assert call(maas, f"{path}?op=deploy", {}) == 409


def test_a_batch_release_is_all_or_nothing(maas):
    machines = maas.add_ready_machines(2)
    for system_id in machines:
        maas.occupy(system_id)
    maas.set_status(machines[1], Status.RELEASING)
    assert call(maas, "machines/?op=release", {"machines": machines}) == 409
    assert maas.machine(machines[0]).status == Status.DEPLOYED
    assert call(maas, "machines/?op=release", {"machines": machines[0]}) == machines[:1]


def test_a_composed_vm_ignores_name_and_pool_and_goes_on_release(maas):
    maas.occupy(maas.add_machine("busy", pool="lab"))
    maas.configure(composes=True)
    vm = call(maas, "machines/?op=allocate", {"name": "busy", "pool": "lab"})
    assert vm["hostname"] != "busy" and vm["pool"]["name"] == "default"
    call(maas, f"machines/{vm['system_id']}/?op=release", {})
    assert call(maas, f"machines/{vm['system_id']}/") == 404


def test_a_repeated_link_takes_a_second_address(maas):
    (subnet,) = call(maas, "subnets/")
    device = call(maas, "devices/", {"hostname": "box", "mac_addresses": "52:54:00:00:00:01"})
    path = f"nodes/{device['system_id']}/interfaces/"
    form = {"name": "eth1", "mac_address": "52:54:00:00:00:02", "vlan": subnet["vlan"]["id"]}
    number = call(maas, f"{path}?op=create_physical", form)["id"]
    for count in (1, 2):
        reply = call(maas, f"{path}{number}/?op=link_subnet", {"mode": "STATIC", "subnet": subnet["id"]})
        assert len({link["ip_address"] for link in reply["links"]}) == count


def test_it_can_run_as_a_process():
    with FakeProcess("maas", deploy_time=[600, 700]) as maas:
        system_id = maas.add_ready_machines(1000)[0]
        call(maas, f"machines/{system_id}/?op=deploy", {})
        assert [(each["id"], each["state"]) for each in maas.instances()] == [(system_id, "Deploying")]
