from serving import prepare, serve


def one_at_a_time(app):
    """Neutron's transactions yield midway, which SQLite cannot bear."""
    import eventlet

    turn = eventlet.Semaphore()

    def wrapped(environ, start_response):
        with turn:
            return app(environ, start_response)

    return wrapped


def main():
    arguments = prepare("neutron")
    from neutron.common import config
    from neutron.db.migration.models import head
    from neutron_lib.db import api

    config.register_common_config_options()
    config.init(arguments)
    config.setup_logging()
    config.set_config_defaults()
    # Its migrations do not support SQLite; its models do.
    head.get_metadata().create_all(api.get_context_manager().writer.get_engine())
    serve("neutron", one_at_a_time(config.load_paste_app("neutron")))


main()
