import pytest

import kofn
from tests.console.running import console


@pytest.fixture(scope="package")
def cluster(tmp_path_factory):
    with kofn.LocalCluster.create(tmp_path_factory.mktemp("net"), participants=3, users=["alice", "bob"]) as started:
        yield started


@pytest.fixture(scope="package")
def own(cluster, tmp_path_factory):
    """Alice's console."""
    with console(tmp_path_factory.mktemp("own"), "--profile", cluster.user("alice")) as running:
        yield running


@pytest.fixture(scope="package")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    with console(folder, "--demo", "--quick") as running:
        yield running
        running.call("demo/node", {"node": "p2", "action": "hang"})
    assert not list((folder / "tmp").iterdir()), "the demo left its cluster behind"
