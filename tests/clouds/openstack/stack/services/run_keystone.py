from serving import HOME, STACK, prepare, serve


def write_keys():
    from cryptography.fernet import Fernet

    keys = HOME / "data/keystone/keys"
    keys.mkdir(0o700)
    for number in "01":
        (keys / number).write_bytes(Fernet.generate_key())


def load(config_file):
    from keystone.server.flask import core

    # isort: split
    import keystone.server
    from keystone.common.sql import upgrades

    configure = keystone.server.configure

    def configure_and_make_tables(**options):
        configure(**options)
        upgrades.offline_sync_database_to_version()

    keystone.server.configure = configure_and_make_tables
    return core.initialize_application("public", config_files=[config_file])


def add_admin():
    from keystone.cmd import bootstrap
    from keystone.server import backends

    backends.load_backends = lambda: None  # They are loaded, and twice is an error.
    first = bootstrap.Bootstrapper()
    first.admin_username = first.project_name = first.admin_role_name = "admin"
    first.admin_password = STACK["password"]
    first.service_name, first.region_id = "keystone", "RegionOne"
    first.public_url = first.internal_url = f"{STACK['urls']['keystone']}/v3"
    first.bootstrap()


def with_chosen_lifetimes(app):
    """A login with the header X-Token-Seconds gets a real token that expires so soon."""
    from oslo_config import cfg

    def wrapped(environ, start_response):
        cfg.CONF.set_override("expiration", int(environ.get("HTTP_X_TOKEN_SECONDS", 4 * 3600)), "token")
        return app(environ, start_response)

    return wrapped


def main():
    _, config_file = prepare("keystone", concurrent=False)
    write_keys()
    app = load(config_file)
    add_admin()
    serve("keystone", with_chosen_lifetimes(app))


main()
