"""Entries for `clouds` that lead to servers on loopback."""

from fakes.ec2 import IMAGE, IMAGE_JAMMY, REGION
from fakes.maas import API_KEY

DUMMY_KEY = "dummy-key"
DUMMY_SECRET = "dummy-secret"
NO_RATE_LIMITS = {bucket: {"per_second": 0.0} for bucket in ("create", "destroy", "read", "write")}


def ec2_cloud(endpoint, noble=IMAGE, jammy=IMAGE_JAMMY):
    return {
        "type": "ec2",
        "region": REGION,
        "endpoint": endpoint,
        "access_key_id": DUMMY_KEY,
        "secret_access_key": DUMMY_SECRET,
        "default_base": "ubuntu@24.04",
        "images": [
            {"base": "ubuntu@24.04", "arch": "amd64", "id": noble},
            {"base": "ubuntu@22.04", "arch": "amd64", "id": jammy},
        ],
        "max_calls": 4,
        "visibility_window": "2s",
        "rate": NO_RATE_LIMITS,
    }


def maas_cloud(endpoint):
    return {
        "type": "maas",
        "endpoint": endpoint,
        "api_key": API_KEY,
        "default_base": "ubuntu@24.04",
        "call_timeout": "5s",
    }
