"""Checks a SigV4 signature, for requests without a query."""

import hashlib
import hmac
import re
from dataclasses import dataclass

from ..wire import Request

AUTHORIZATION = re.compile(r"AWS4-HMAC-SHA256 Credential=([^/]+)/([^,]+), ?SignedHeaders=([^,]+), ?Signature=(\w+)")


@dataclass
class Signature:
    key_id: str
    scope: str
    signed_headers: str
    digest: str

    @classmethod
    def of(cls, request: Request) -> "Signature | None":
        found = AUTHORIZATION.fullmatch(request.headers.get("authorization", ""))
        return cls(*found.groups()) if found else None

    def is_right(self, request: Request, secret: str) -> bool:
        headers = "".join(f"{name}:{request.headers.get(name, '')}\n" for name in self.signed_headers.split(";"))
        body = hashlib.sha256(request.body).hexdigest()
        canonical = "\n".join([request.method, request.path, request.query, headers, self.signed_headers, body])
        lines = [request.headers.get("x-amz-date", ""), self.scope, hashlib.sha256(canonical.encode()).hexdigest()]
        key = f"AWS4{secret}".encode()
        for step in [*self.scope.split("/"), "\n".join(["AWS4-HMAC-SHA256", *lines])]:
            key = hmac.digest(key, step.encode(), "sha256")
        return key.hex() == self.digest
