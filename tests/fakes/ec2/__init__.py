"""A fake EC2 with what moto lacks: zonal tokens, delayed visibility, boot time, throttling and capacity errors."""

from .catalogue import ACCOUNT, IMAGE, IMAGE_ARM64, IMAGE_JAMMY, REGION, SUBNETS, ZONES
from .fake import FakeEC2
from .instances import Instance

__all__ = ["ACCOUNT", "IMAGE", "IMAGE_ARM64", "IMAGE_JAMMY", "REGION", "SUBNETS", "ZONES", "FakeEC2", "Instance"]
