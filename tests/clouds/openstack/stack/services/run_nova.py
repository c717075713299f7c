import importlib
import shutil
import time

from serving import ETC, HOME, prepare, serve

PARTS = [("conductor", "stack"), ("compute", "host1"), ("compute", "host2"), ("scheduler", "stack")]


def make_cells(admin):
    from nova import conf, objects
    from nova.db import migration
    from oslo_utils import uuidutils

    migration.db_sync(database="api")
    migration.db_sync(database="main")
    shutil.copy(HOME / "db/nova.db", HOME / "db/nova-cell0.db")
    for name, uuid, transport, database in [
        ("cell0", objects.CellMapping.CELL0_UUID, "none:///", f"sqlite:///{HOME}/db/nova-cell0.db"),
        ("cell1", uuidutils.generate_uuid(), conf.CONF.transport_url, conf.CONF.database.connection),
    ]:
        objects.CellMapping(admin, name=name, uuid=uuid, transport_url=transport, database_connection=database).create()


def steer_the_hypervisor():
    """A server with the metadata boot=fail ends in ERROR on its host; with boot=hold it builds until it is deleted."""
    from nova import exception, objects
    from nova.virt import fake

    spawn = fake.FakeDriver.spawn

    def steered(self, context, instance, *arguments, **options):
        boot = instance.metadata.get("boot")
        if boot == "fail":
            raise exception.BuildAbortException(instance_uuid=instance.uuid, reason="the test asked for it")
        while boot == "hold" and objects.Instance.get_by_uuid(context, instance.uuid).task_state != "deleting":
            time.sleep(0.5)
        spawn(self, context, instance, *arguments, **options)

    fake.FakeDriver.spawn = steered


def main():
    importlib.import_module("nova.monkey_patch")
    arguments = prepare("nova", concurrent=False)
    from nova import config, objects

    objects.register_all()
    from nova import context, service
    from oslo_log import log
    from paste import deploy

    config.parse_args(["nova", *arguments])
    log.setup(config.CONF, "nova")
    admin = context.get_admin_context()
    make_cells(admin)
    steer_the_hypervisor()
    while not (HOME / "others-are-up").exists():
        time.sleep(0.1)
    for part, host in PARTS:
        if part == "scheduler":
            objects.host_mapping.discover_hosts(admin)
        service.Service.create(host=host, binary=f"nova-{part}", topic=part).start()
    serve("nova", deploy.loadapp(f"config:{ETC}/nova-paste.ini", name="osapi_compute"), log_output=False)


main()
