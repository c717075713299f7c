"""The operations on devices and their interfaces."""

import re

from .form import Form, bad_field, refuse
from .model import Device, Interface, Json, Subnet
from .site import Site


def find(site: Site, user: str, system_id: str) -> Device:
    if system_id not in site.devices:
        raise refuse(404, "No Node matches the given query.")
    if site.devices[system_id].owner != user:
        raise refuse(403)
    return site.devices[system_id]


def find_interface(device: Device, number: str) -> Interface:
    for interface in device.interfaces:
        if str(interface.id) == number:
            return interface
    raise refuse(404, "No Interface matches the given query.")


def new_interface(site: Site, field: str, name: str, mac: str) -> Interface:
    if not re.fullmatch(r"([0-9a-f]{2}:){5}[0-9a-f]{2}", mac):
        raise bad_field(field, "This field is required.")
    for nodes in (site.devices, site.machines):
        for node in nodes.values():
            if any(interface.mac == mac for interface in node.interfaces):
                raise bad_field(field, f"MAC address {mac} already in use on {node.hostname}.")
    return Interface(site.next_number(), name, mac)


def read_vlan(site: Site, form: Form) -> Subnet | None:
    found = [subnet for subnet in site.subnets.values() if str(subnet.vlan_id) == form.get("vlan")]
    if "vlan" in form and not found:
        raise bad_field("vlan", "Select a valid choice. That choice is not one of the available choices.")
    return found[0] if found else None


def check_name(device: Device, name: str, owner: Interface | None = None) -> None:
    if any(interface.name == name and interface is not owner for interface in device.interfaces):
        raise bad_field("name", f"Node {device.hostname} already has an interface named '{name}'.")


def create(site: Site, user: str, form: Form) -> Json:
    hostname = form.get("hostname")
    if not re.fullmatch(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", hostname):
        raise bad_field("hostname", "Host label contains disallowed characters.")
    if any(device.hostname == hostname for device in site.devices.values()):
        raise bad_field("hostname", "Node with this Hostname already exists.")
    if "parent" in form and form.get("parent") not in site.machines:
        raise bad_field("parent", "Select a valid choice.")
    interface = new_interface(site, "mac_addresses", "eth0", form.get("mac_addresses"))
    device = Device(site.next_system_id(), hostname, user, form.get("parent") or None, [interface])
    site.devices[device.id] = device
    return device.render()


def listing(site: Site, user: str, form: Form) -> list[Json]:
    for name in form.values.keys() - {"hostname", "mac_address"}:
        raise bad_field(name, "No such constraint.")
    macs = set(form.all("mac_address"))
    return [
        device.render()
        for device in site.devices.values()
        if device.owner == user
        and device.hostname in (form.all("hostname") or [device.hostname])
        and (not macs or macs & {interface.mac for interface in device.interfaces})
    ]


def delete(site: Site, user: str, form: Form, system_id: str) -> None:
    site.remove_device(find(site, user, system_id))


def create_physical(site: Site, user: str, form: Form, system_id: str) -> Json:
    device = find(site, user, system_id)
    check_name(device, form.get("name"))
    interface = new_interface(site, "mac_address", form.get("name"), form.get("mac_address"))
    interface.vlan = read_vlan(site, form)
    device.interfaces.append(interface)
    return interface.render()


def update_interface(site: Site, user: str, form: Form, system_id: str, number: str) -> Json:
    device = find(site, user, system_id)
    interface = find_interface(device, number)
    check_name(device, form.get("name"), interface)
    interface.vlan = read_vlan(site, form) or interface.vlan
    interface.name = form.get("name", interface.name)
    return interface.render()


def link_subnet(site: Site, user: str, form: Form, system_id: str, number: str) -> Json:
    """A repeat takes a second address."""
    interface = find_interface(find(site, user, system_id), number)
    if form.get("mode").lower() != "static":
        raise bad_field("mode", "Select a valid choice.")
    if not interface.vlan or str(interface.vlan.id) != form.get("subnet"):
        raise bad_field("subnet", "Select a valid choice. That choice is not one of the available choices.")
    link = site.new_link("static", interface.vlan)
    link.address = interface.vlan.take_address()
    if not link.address:
        raise refuse(503, f"No more IPs available in subnet: {interface.vlan.cidr}.")
    interface.links.append(link)
    return interface.render()
