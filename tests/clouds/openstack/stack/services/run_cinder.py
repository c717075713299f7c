from serving import ETC, prepare, serve


def main():
    arguments = prepare("cinder")
    from cinder import objects

    objects.register_all()
    from cinder.common import config

    # isort: split
    from cinder import coordination, rpc, service
    from cinder.db import migration
    from oslo_log import log
    from paste import deploy

    config.CONF(arguments, project="cinder")
    log.setup(config.CONF, "cinder")
    migration.db_sync()
    rpc.init(config.CONF)
    coordination.COORDINATOR.start()
    service.Service.create(binary="cinder-scheduler").start()
    service.Service.create(binary="cinder-volume", host="stack@nodisk", service_name="nodisk").start()
    serve("cinder", deploy.loadapp(f"config:{ETC}/cinder-paste.ini", name="osapi_volume"))


main()
