import os

from serving import ETC, prepare, serve


def main():
    prepare("glance-api")
    os.environ["OS_GLANCE_CONFIG_DIR"] = str(ETC)
    from glance.common import wsgi_app
    from glance.db.sqlalchemy import api, models

    wsgi_app.run_staging_cleanup = lambda: None  # It would run before the tables exist.
    app = wsgi_app.init_app()
    models.register_models(api.get_engine())
    serve("glance", app)


main()
