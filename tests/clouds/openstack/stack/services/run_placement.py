import os

from serving import ETC, prepare, serve


def main():
    prepare("placement", concurrent=False)
    os.environ["OS_PLACEMENT_CONFIG_DIR"] = str(ETC)
    from placement import wsgi

    serve("placement", wsgi.init_application())


main()
