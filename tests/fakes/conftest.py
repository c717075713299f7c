import pytest

from fakes.ec2 import FakeEC2
from fakes.ec2.sdk import connect


@pytest.fixture
def ec2():
    with FakeEC2() as fake:
        yield fake


@pytest.fixture
def client(ec2):
    return connect(ec2.url)
