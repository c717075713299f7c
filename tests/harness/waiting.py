import os
import time

# Seconds. Only a failing test waits this long, so it is generous.
PATIENCE = int(os.environ.get("DROVER_TEST_PATIENCE", 60))


def wait_for(probe, what, *, timeout=PATIENCE, pause=lambda: time.sleep(0.05)):
    """Returns probe's first true result."""
    deadline = time.monotonic() + timeout
    while not (result := probe()):
        assert time.monotonic() < deadline, f"waited {timeout} s for {what}"
        pause()
    return result
