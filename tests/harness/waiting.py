import time

PATIENCE = 60  # Seconds. Only a failing test waits this long, so it is generous.


def wait_for(probe, what, *, timeout=PATIENCE, pause=lambda: time.sleep(0.05)):
    """Returns probe's first true result."""
    deadline = time.monotonic() + timeout
    while not (result := probe()):
        assert time.monotonic() < deadline, f"waited {timeout} s for {what}"
        pause()
    return result
