import re
from pathlib import Path

DEMO = Path(__file__).parents[2] / "scripts" / "demo"


def test_the_demo_shows_deployments_one_error_and_the_table(drover):
    output = drover.run("dev", "--", DEMO, "--story").stdout
    progress, table = output.split("$ drover submit")[1].split("$ drover destroy")[0].split("$ drover status")
    for status in ("pending", "started", "deployed", "error"):
        assert status in progress
    assert len(re.findall(r"\bdeployed\b", table)) == 3
    assert re.search(r"doomed\s+error", table)
