import pytest

from clouds.openstack.adapter import Cloud


@pytest.fixture
def openstack(request, pool, servers):
    """A new project, which is the pool's cloud `stack`."""
    cloud = Cloud(pool, servers, request.getfixturevalue)
    pool.add_cloud("stack", cloud.start())
    return cloud
