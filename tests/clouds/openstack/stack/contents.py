"""What every test's project can see: the catalogue, an image, flavors, zones and networks."""

from clouds.openstack.client import Client

CATALOGUE = {
    "image": ("glance", ""),
    "placement": ("placement", ""),
    "network": ("neutron", ""),
    "compute": ("nova", "/v2.1"),
    "volumev3": ("cinder", "/v3/%(project_id)s"),
    "object-store": ("swift", "/v1/AUTH_%(project_id)s"),
}
FLAVORS = {  # Cores, MiB of memory and GiB of disk.
    "diskless": (1, 256, 0),
    "small": (1, 512, 1),
    "medium": (2, 2048, 20),
    "large": (4, 8192, 40),
    "unplaceable": (1, 512, 9_000_000),
}
ZONES = {"az1": "host1", "az2": "host2"}


def register_services(urls, password):
    admin = Client(urls["keystone"], "admin", password)
    for kind, (name, path) in CATALOGUE.items():
        service = admin.make("identity", "/services", "service", type=kind, name=name)
        for interface in ("public", "internal"):
            fields = {"service_id": service["id"], "interface": interface, "region_id": "RegionOne"}
            admin.make("identity", "/endpoints", "endpoint", url=urls[name] + path, **fields)


def add_image(admin):
    fields = {"name": "noble", "visibility": "public", "disk_format": "raw", "container_format": "bare"}
    image = admin("POST", "image", "/v2/images", fields)
    admin("PUT", "image", f"/v2/images/{image['id']}/file", bytes(4096))
    return image["id"]


def add_network(client, name, cidr, **fields):
    network = client.make("network", "/v2.0/networks", "network", name=name, **fields)
    subnet = {"network_id": network["id"], "ip_version": 4, "cidr": cidr, "enable_dhcp": False}
    return network["id"], client.make("network", "/v2.0/subnets", "subnet", **subnet)["id"]


def fill(urls, password):
    admin = Client(urls["keystone"], "admin", password)
    for name, (cores, memory, disk) in FLAVORS.items():
        admin.make("compute", "/flavors", "flavor", id=f"id-{name}", name=name, vcpus=cores, ram=memory, disk=disk)
    admin("PUT", "compute", "/os-quota-class-sets/default", {"quota_class_set": {"instances": 100, "cores": 400}})
    for zone, host in ZONES.items():
        aggregate = admin.make("compute", "/os-aggregates", "aggregate", name=zone, availability_zone=zone)
        admin("POST", "compute", f"/os-aggregates/{aggregate['id']}/action", {"add_host": {"host": host}})

    network, subnet = add_network(admin, "private", "10.77.0.0/16", shared=True)
    external, _ = add_network(admin, "public", "203.0.113.0/24", **{"router:external": True})
    router = admin.make("network", "/v2.0/routers", "router", external_gateway_info={"network_id": external})
    admin("PUT", "network", f"/v2.0/routers/{router['id']}/add_router_interface", {"subnet_id": subnet})
    member = admin("GET", "identity", "/roles?name=member")["roles"][0]["id"]
    return {"image": add_image(admin), "network": network, "subnet": subnet, "member_role": member}
