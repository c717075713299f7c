"""The entry for `clouds` that leads to the fake Azure."""

from fakes.azure import CLIENT, GROUP, IMAGE, IMAGE_ARM64, LOCATION, SECRET, SUBSCRIPTION, TENANT
from harness.clouds import NO_RATE_LIMITS


def azure_cloud(url):
    return {
        "type": "azure",
        "endpoint": url,
        "authority_host": url,
        "subscription_id": SUBSCRIPTION,
        "resource_group": GROUP,
        "location": LOCATION,
        "tenant_id": TENANT,
        "client_id": CLIENT,
        "client_secret": SECRET,
        "default_base": "ubuntu@24.04",
        "images": [
            {"base": "ubuntu@24.04", "arch": arch, "id": urn}
            for arch, urn in (("amd64", IMAGE), ("arm64", IMAGE_ARM64))
        ],
        "options": {"subnet": "main/default"},
        "max_calls": 4,
        "call_timeout": "5s",
        "visibility_window": "1s",
        "retry": {"long": {"delay": "100ms"}},
        "rate": NO_RATE_LIMITS,
    }
