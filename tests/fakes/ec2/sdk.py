"""boto3, pointed at a fake, for the tests of the fake itself."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import boto3
import pytest
from botocore.config import Config
from botocore.exceptions import ClientError

from .catalogue import IMAGE, REGION


def connect(url: str, service: str = "ec2", secret: str = "dummy-secret") -> Any:
    """A client that never retries. With keys, region and mode given, it has no cause to look for metadata."""
    return boto3.client(
        service,
        endpoint_url=url,
        region_name=REGION,
        aws_access_key_id="dummy-key",
        aws_secret_access_key=secret,
        config=Config(retries={"total_max_attempts": 1}, proxies={}, defaults_mode="legacy"),
    )


def launch(client: Any, **parameters: Any) -> str:
    """The id of the first instance."""
    defaults = {"ImageId": IMAGE, "InstanceType": "t3.micro", "MinCount": 1, "MaxCount": 1}
    return str(client.run_instances(**defaults | parameters)["Instances"][0]["InstanceId"])


@contextmanager
def refusal(code: str, status: int = 400) -> Iterator[pytest.ExceptionInfo[Any]]:
    with pytest.raises(ClientError) as caught:
        yield caught
    reply = caught.value.response
    assert (reply["Error"]["Code"], reply["ResponseMetadata"]["HTTPStatusCode"]) == (code, status)
