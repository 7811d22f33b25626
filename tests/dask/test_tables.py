import json
import socket
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import kullback as kb


def orders(rows, shift=0.0, plans=("Free", "Pro")):
    rng = np.random.default_rng(rows)
    return pd.DataFrame(
        {
            "price": rng.normal(shift, 1, rows),
            "items": rng.poisson(3, rows),
            "plan": rng.choice(plans, rows),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 80, rows), "D"),
        }
    )


FRAMES = orders(3000), orders(2500, 0.5, ("FREE", "PRO"))


def test_frames_give_the_report_of_one_machine_though_a_worker_dies(client, fatal):
    options = {"by": "day", "period": "month", "joint": True}
    expected = kb.compare_tables(*FRAMES, **options)
    assert expected.drift
    assert "letter case" in expected.notes[0]
    reference, current = (dd.from_pandas(frame, npartitions=9) for frame in FRAMES)
    reference = reference.map_partitions(fatal, meta=reference._meta)
    current = dd.concat([current[current["items"] < 0].partitions[0], current])  # an empty part
    assert kb.compare_tables(reference, current, **options) == expected


def test_only_summaries_reach_the_client(client):
    def part(seed):
        return pd.DataFrame({"items": np.random.default_rng(seed).poisson(3, 100_000)})

    frame = dd.from_map(part, range(4), meta={"items": int})
    assert kb.compare_tables(frame, frame).current.rows == 400_000
    assert 0 < sum(client.received) < 10_000


def test_the_command_has_workers_read_folders(cluster, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # the workers have another working folder
    FRAMES[0].to_parquet("before", partition_cols=["plan"])
    Path("after").mkdir()
    for number, rows in enumerate((slice(900), slice(900, None))):
        FRAMES[1][rows].to_csv(f"after/{number}.csv", sep=";", decimal=",", index=False)
    status, expected, _ = command("tables", "before", "after", "--json")
    assert (status, json.loads(expected)["drift"]) == (0, True)
    monkeypatch.setattr("kullback.tables.reading.files._read", None)  # so only workers can read
    found = command("tables", "before", "after", "--json", "--scheduler", cluster.scheduler_address)
    assert found[:2] == (0, expected)


def test_a_wrong_address_is_named(monkeypatch):
    monkeypatch.setattr("kullback.tables.reading.cluster._CONNECT_SECONDS", 0.1)
    frame = dd.from_pandas(FRAMES[0], npartitions=1)
    with socket.socket() as held:  # a port that is ours, and on which nothing listens
        held.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{held.getsockname()[1]}"
        with pytest.raises(ConnectionError, match=f"no Dask scheduler answers at {address}"):
            kb.compare_tables(frame, frame, scheduler=address)
        for mistyped in (f"http://{address}", f"{address}/status"):
            with pytest.raises(ValueError, match="scheduler must be an address such as"):
                kb.compare_tables(frame, frame, scheduler=mistyped)


def test_faults_are_named_as_on_one_machine(client, tmp_path):
    frame = dd.from_pandas(FRAMES[0], npartitions=2)
    with pytest.raises(ValueError, match="current has no rows"):
        kb.compare_tables(FRAMES[0], frame[frame["items"] < 0])
    with pytest.raises(TypeError, match="not Series"):
        kb.compare_tables(frame["price"], frame)
    (tmp_path / "torn.parquet").write_bytes(b"PAR1")
    with pytest.raises(ValueError, match=r"cannot read .*torn"):
        kb.compare_tables(tmp_path, FRAMES[0], scheduler=client)
