import pytest

from clouds.lxd.adapter import Cloud


@pytest.fixture
def local(request, pool, servers):
    """The adapter, as the pool's cloud `local`."""
    cloud = Cloud(pool, servers, request.getfixturevalue)
    pool.add_cloud("local", cloud.start())
    return cloud


@pytest.fixture
def lxd(local):
    return local.lxd


@pytest.fixture
def front(local):
    return local.front
