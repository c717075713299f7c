import importlib

from serving import ETC, HOME, port_of, prepare, serve

DATA = HOME / "data/swift"
SERVERS = {"account": "swift.account.server", "container": "swift.container.server", "object": "swift.obj.server"}


def write_ring(kind):
    from swift.common import ring

    builder = ring.RingBuilder(4, 1, 0)
    device = {"id": 0, "region": 1, "zone": 1, "weight": 1, "device": "d1", "ip": "127.0.0.1"}
    builder.add_dev(device | {"port": port_of(f"swift_{kind}")})
    builder.rebalance()
    builder.get_ring().save(f"{DATA}/{kind}.ring.gz")


def main():
    prepare("swift")
    import logging

    import eventlet
    from swift.common import utils

    utils.HASH_PATH_PREFIX = utils.HASH_PATH_SUFFIX = b"stack"
    utils.ThreadSafeSysLogHandler = lambda *arguments, **options: logging.StreamHandler()
    from swift.common import wsgi

    (DATA / "node/d1").mkdir(parents=True)
    for kind in SERVERS:
        write_ring(kind)
    manners = {"protocol": wsgi.SwiftHttpProtocol, "capitalize_response_headers": False}
    settings = {"devices": f"{DATA}/node", "swift_dir": str(DATA), "mount_check": "false", "bind_ip": "127.0.0.1"}
    for kind, module in SERVERS.items():
        eventlet.spawn(serve, f"swift_{kind}", importlib.import_module(module).app_factory(settings), **manners)
    serve("swift", wsgi.loadapp(f"{ETC}/swift-paste.ini"), **manners)


main()
