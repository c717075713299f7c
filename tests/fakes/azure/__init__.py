"""A fake Azure: Entra ID's token endpoint, and the part of Resource Manager that drover uses."""

from .catalogue import GROUP, GROUP_ID, IMAGE, IMAGE_ARM64, LOCATION, NETWORK_ID, SUBSCRIPTION, ZONES
from .entra import CLIENT, SECRET, TENANT
from .fake import FakeAzure

__all__ = [
    "CLIENT",
    "GROUP",
    "GROUP_ID",
    "IMAGE",
    "IMAGE_ARM64",
    "LOCATION",
    "NETWORK_ID",
    "SECRET",
    "SUBSCRIPTION",
    "TENANT",
    "ZONES",
    "FakeAzure",
]
