"""What the run_*.py share. They run under the system's Python, which has Debian's OpenStack packages.

Each makes its service's tables and serves its API. A service's parts share one process, so oslo.messaging's in-memory
transport replaces RabbitMQ and each SQLite file has a single writer. They import inside main because eventlet must
patch the standard library first.
"""

import json
import os
from pathlib import Path

STACK = json.loads(os.environ["STACK"])
HOME = Path(STACK["home"])
ETC = HOME / "etc"


def prepare(name, *, concurrent=True):
    """Returns the service's command line."""
    if concurrent:
        import eventlet

        eventlet.monkey_patch()
    from oslo_utils import netutils

    netutils.get_my_ipv4 = lambda: "127.0.0.1"  # The defaults of options would probe the routes.
    return ["--config-file", f"{ETC}/{name}.conf"]


def port_of(name):
    return int(STACK["urls"][name].rpartition(":")[2])


def serve(name, app, **options):
    import eventlet.wsgi

    listener = eventlet.listen(("127.0.0.1", port_of(name)), backlog=512, reuse_port=False)
    eventlet.wsgi.server(listener, app, debug=False, **options)
