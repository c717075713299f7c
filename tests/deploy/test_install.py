"""What a user gets from a clone of the last commit: installed to a prefix, and as a package."""

import gzip
import os
import re
import shutil
from pathlib import Path

import pytest

from deploy import ROOT, run


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """Has `prefix`, the package, and the package unpacked in `root`. The clone is gone, so nothing can lean on it."""
    directory = tmp_path_factory.mktemp("installed")
    clone = directory / "clone"
    run("git", "clone", "--quiet", "--depth", "1", ROOT.as_uri(), clone)
    run("scripts/package", cwd=clone)
    run("cmake", "--install", "build", "--prefix", directory / "prefix", cwd=clone)
    (package,) = clone.glob("build/drover_*.deb")
    shutil.move(package, directory / "drover.deb")
    shutil.rmtree(clone)
    run("dpkg-deb", "--raw-extract", directory / "drover.deb", directory / "root")
    return directory


@pytest.fixture(params=["prefix", "root/usr"], ids=["installed", "packaged"])
def prefix(request, made):
    return made / request.param


@pytest.fixture
def shell(prefix, tmp_path):
    environment = {
        "PATH": f"{prefix}/bin:{os.defpath}",
        "PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig",
        "LD_LIBRARY_PATH": f"{prefix}/lib",
    }
    return lambda line: run("sh", "-c", line, env=environment, cwd=tmp_path, timeout=120)


def field(made, name):
    return run("dpkg-deb", "--field", made / "drover.deb", name).strip()


def test_a_machine_is_deployed(made, prefix, shell):
    assert shell("command -v drover") == f"{prefix}/bin/drover\n"
    assert shell("drover --version").split()[1] == field(made, "Version")
    assert "deployed" in shell("drover dev -- drover provision web-1 --wait 2>log").splitlines()[-1]


def test_every_link_of_the_installed_manual_leads_somewhere(prefix):
    pages = list((prefix / "share/doc/drover").rglob("*.md"))
    links = [page.parent / link for page in pages for link in re.findall(r"\]\(([^)#:]+)[)#]", page.read_text())]
    assert len(links) > 50
    assert [link for link in links if not link.exists()] == []


def test_the_c_example_builds_against_the_library_and_runs(prefix, shell, tmp_path):
    shutil.copy(ROOT / "producers/examples/c/provision.c", tmp_path)
    shell("cc provision.c -o provision $(pkg-config --cflags --libs drover)")
    assert f"=> {prefix}/lib/libdrover.so" in shell("ldd provision")
    assert shell("drover dev -- ./provision web-1 2>log").splitlines()[-1].startswith("deployed")


def test_the_manual_completion_unit_and_examples_are_there(prefix, shell):
    assert gzip.decompress((prefix / "share/man/man1/drover.1.gz").read_bytes()).decode() == shell(
        "drover generate man"
    )
    assert (prefix / "share/bash-completion/completions/drover").read_text() == shell("drover generate bash")
    shell(f"drover check --offline --config {prefix}/share/drover/drover.conf")
    for name in ("lib/systemd/system/drover.service", "share/drover/alerts.yml", "share/doc/drover/docs/operating.md"):
        assert (prefix / name).is_file()


def test_the_package_creates_the_user_of_the_unit(made, tmp_path):
    shutil.copytree(made / "root/usr/lib/sysusers.d", tmp_path / "usr/lib/sysusers.d")
    assert "Creating user 'drover'" in run("systemd-sysusers", "--dry-run", f"--root={tmp_path}", "drover.conf")
    assert "\nUser=drover\n" in (made / "root/usr/lib/systemd/system/drover.service").read_text()


def test_the_package_depends_on_every_library_that_it_loads(made):
    binary = made / "root/usr/bin/drover"
    needed = re.findall(r"NEEDED +(\S+)", run("objdump", "--private-headers", binary))
    found = dict(re.findall(r"(\S+) => (\S+)", run("ldd", binary)))
    # dpkg knows some as /lib/TRIPLET/NAME, and some as /usr/lib/TRIPLET/NAME.
    patterns = ["*/{}/{}".format(*Path(found[name]).resolve().parts[-2:]) for name in needed]
    owners = {line.split(":")[0] for line in run("dpkg-query", "--search", *patterns).splitlines()}
    depends = field(made, "Depends")
    assert "librdkafka1" in owners
    assert owners <= {each.split()[0] for each in depends.split(", ")}
    run("dpkg-checkbuilddeps", "-I", "-d", depends, os.devnull)
