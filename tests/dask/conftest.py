import os
import pickle

import dask
import pytest
from distributed import Client, LocalCluster


@pytest.fixture(scope="module")
def cluster():
    """Two worker processes on loopback."""
    with (
        dask.config.set({"distributed.worker.profile.enabled": False}),
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            memory_limit="600MB",
        ) as running,
    ):
        yield running


@pytest.fixture
def client(cluster):
    """Its list `received` has the size in bytes of each result that it fetches."""
    with Client(cluster) as connected:
        gather, connected.received = connected.gather, []

        def counted(*arguments, **options):
            result = gather(*arguments, **options)
            connected.received.append(len(pickle.dumps(result)))
            return result

        connected.gather = counted
        yield connected


@pytest.fixture
def fatal(tmp_path):
    """Passes blocks on, on workers only. The one that meets the fourth block dies of it."""
    own = os.getpid()

    def passed_on(block):
        assert os.getpid() != own
        for turn in range(4):
            try:
                (tmp_path / f"turn-{turn}").touch(exist_ok=False)
            except FileExistsError:
                continue
            if turn == 3:
                os._exit(1)
            break
        return block

    yield passed_on
    assert (tmp_path / "turn-3").exists()


@pytest.fixture
def here():
    with dask.config.set(scheduler="synchronous"):
        yield
