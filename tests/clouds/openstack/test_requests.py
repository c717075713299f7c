"""What requests choose, and what they are refused."""

from clouds.openstack.adapter import stack
from clouds.openstack.gateway import CREATE
from clouds.openstack.stack.contents import add_network

PUBLIC_KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f"


def precheck(pool, **fields):
    return pool.ask({"op": "precheck", "machine": "web-1", **fields})


def test_the_smallest_flavor_that_meets_the_constraints_is_chosen(pool, openstack):
    pool.start_worker()
    expected = {
        "": "small",
        "cores=2": "medium",
        "mem=2049M": "large",
        "root-disk=2G": "unplaceable",
        "mem=1G root-disk=21G": "large",
        "root-disk=21G root-disk-source=volume": "diskless",
        "instance-type=id-large": "large",
        f"image-id={stack()['image']}": "small",
    }
    chosen = {text: precheck(pool, constraints=text)["result"]["hardware"]["instance_type"] for text in expected}
    assert chosen == expected
    assert precheck(pool, options={"flavors": ["large", "medium"]})["result"]["hardware"]["instance_type"] == "medium"


def test_what_cannot_be_honoured_is_refused_by_name_before_any_create(pool, openstack):
    for _ in range(2):
        openstack.member.make("network", "/v2.0/networks", "network", name="twin")
    pool.configure(clouds={"stack": {"options": {"networks": ["private"]}}})
    pool.start_worker()
    for fields, code, words in [
        ({"constraints": "cores=64"}, "invalid-request", "cores=64"),
        ({"constraints": "instance-type=nano"}, "invalid-request", 'no flavor "nano"'),
        ({"constraints": "instance-type=small mem=4G"}, "invalid-request", "mem=4096M"),
        ({"constraints": "image-id=a&b=c"}, "no-matching-image", "a&b=c"),
        ({"constraints": "arch=arm64"}, "no-matching-image", "arm64"),
        ({"constraints": "virt-type=kvm"}, "not-supported", "virt-type"),
        ({"constraints": "root-disk-source=ssd"}, "not-supported", "root-disk-source"),
        ({"placement": "zone=az9"}, "invalid-request", "az9"),
        ({"volumes": [{"name": "data", "size": "1G", "tags": ["ssd"]}]}, "not-supported", "data"),
        ({"tags": {"a/b": "c"}}, "invalid-request", "a/b"),
        ({"options": {"networks": ["nowhere"]}}, "invalid-request", "nowhere"),
        ({"options": {"networks": ["twin"]}}, "invalid-request", "2 networks"),
        ({"options": {"networks": []}}, "invalid-request", "set the option networks"),
        ({"options": {"security_groups": ["none"]}}, "invalid-request", "security group"),
        ({"options": {"key_name": "lost"}}, "invalid-request", 'key pair "lost"'),
    ]:
        error = pool.ask({"machine": f"m{len(pool.events())}", **fields}).get("error")
        assert error and error["code"] == code and words in error["message"], (fields, error)
    assert openstack.gateway.count(CREATE) == 0


def test_networks_groups_key_and_disks_reach_the_server_and_go_with_it(pool, openstack):
    member = openstack.member
    network, subnet = add_network(member, "back end", "192.168.7.0/24")
    member.make("network", "/v2.0/security-groups", "security_group", name="web & db")
    member.make("compute", "/os-keypairs", "keypair", name="ops key", public_key=PUBLIC_KEY)
    pool.start_worker()
    deployed = pool.deploy(
        "Web_1.a",
        env="prod",
        placement="zone=az2",
        constraints="root-disk-source=volume root-disk=3G allocate-public-ip=true",
        volumes=[{"name": "data", "size": "5G"}, {"name": "logs", "size": "1500M"}],
        options={"networks": ["private", network], "security_groups": ["web & db"], "key_name": "ops key"},
    )
    server = openstack.server(deployed["instance_id"])
    assert deployed["hostname"] == server["OS-EXT-SRV-ATTR:hostname"] == "prod-web-1-a"
    assert (server["OS-EXT-AZ:availability_zone"], server["key_name"], server["image"]) == ("az2", "ops key", "")
    assert {group["name"] for group in server["security_groups"]} == {"web & db"}
    assert {each["mac"] for each in deployed["interfaces"]} == {port["mac_address"] for port in openstack.ports()}
    sizes = {volume["id"]: volume["size"] for volume in openstack.volumes()}
    assert {each["name"]: sizes.pop(each["id"]) for each in deployed["volumes"]} == {"data": 5, "logs": 2}
    assert list(sizes.values()) == [3]
    assert len(openstack.floating_ips()) == 1

    def inspect(what, **fields):
        return pool.ask({"op": "inspect", "env": "prod", "what": what, **fields})["result"][what]

    assert {each["id"] for each in inspect("subnets", machine="Web_1.a")} == {subnet, stack()["subnet"]}
    assert sorted(zone["name"] for zone in inspect("zones") if zone["available"]) == ["az1", "az2"]
    assert pool.destroy("Web_1.a", env="prod")["confirmed"]
    openstack.assert_empty()


def test_a_server_on_a_local_disk_can_have_volumes(pool, openstack):
    pool.start_worker()
    deployed = pool.deploy("web-1", volumes=[{"name": "data", "size": "1G"}], options={"config_drive": True})
    server = openstack.server(deployed["instance_id"])
    assert (server["image"]["id"], server["config_drive"]) == (stack()["image"], "True")
    assert [each["id"] for each in deployed["volumes"]] == [volume["id"] for volume in openstack.volumes()]
