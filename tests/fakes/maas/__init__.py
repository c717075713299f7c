"""A fake MAAS 3.4 that keeps the awkward parts: late calls, one allocation lock, and releases that half fail."""

from .fake import API_KEY, FakeMAAS
from .model import Machine, Status

__all__ = ["API_KEY", "FakeMAAS", "Machine", "Status"]
