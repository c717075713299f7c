import subprocess
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def tools():
    return Path(subprocess.check_output([Path(__file__).with_name("install-tools")], text=True).strip())
