"""moto as an independent EC2: it checks our encoding and parsing, and proves nothing about tokens or delays."""

import logging
from functools import cached_property
from http.client import HTTPConnection

import boto3
from botocore.config import Config
from moto.server import ThreadedMotoServer

from harness.clouds import DUMMY_KEY, DUMMY_SECRET, REGION, ec2_cloud


class Moto:
    def __init__(self):
        logging.getLogger("werkzeug").setLevel(logging.ERROR)
        self._server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
        self._server.start()
        self._port = self._server.get_host_and_port()[1]
        self.endpoint = f"http://127.0.0.1:{self._port}"

    @cached_property
    def ec2(self):
        return self.client("ec2")

    @cached_property
    def s3(self):
        return self.client("s3")

    def client(self, service):
        session = boto3.Session(DUMMY_KEY, DUMMY_SECRET, region_name=REGION)
        return session.client(service, endpoint_url=self.endpoint, config=Config(proxies={}))

    def cloud(self):
        """An entry for `clouds`."""
        images = self.ec2.describe_images(Owners=["amazon"])["Images"]
        image = next(image for image in images if image["Architecture"] == "x86_64" and "Platform" not in image)
        # moto takes seconds of CPU to describe instance types, and works on at a call that has timed out.
        return ec2_cloud(self.endpoint, image["ImageId"], image["ImageId"]) | {"call_timeout": "5m"}

    def instances(self):
        """Every instance ever launched, terminated ones included."""
        pages = self.ec2.get_paginator("describe_instances").paginate()
        return list(pages.search("Reservations[].Instances[]"))

    def reset(self):
        connection = HTTPConnection("127.0.0.1", self._port)
        connection.request("POST", "/moto-api/reset")
        assert connection.getresponse().status == 200
        connection.close()

    def stop(self):
        self._server.stop()
