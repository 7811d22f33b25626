"""Summaries are bounded, and the same however the rows are cut and merged."""

import pickle
from functools import reduce

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, strategies as st

import kullback as kb
from kullback.tables.reading import files, sources
from kullback.tables.summaries import Histogram, summarise
from kullback.tables.summaries.labels import hashes


def table(rows, seed=0):
    random = np.random.default_rng(seed)
    return pa.table(
        {
            "fraction": np.sort(random.standard_cauchy(rows)),
            "whole": random.integers(-(10**7), 10**7, rows),
            "few": random.integers(9, size=rows).astype(str),
            "many": np.char.add("w", random.integers(10**5, size=rows).astype(str)),
        }
    )


def histograms(summary):
    for column in summary.columns.values():
        for each in (column.reading("decimal point"), column.labels.histogram):
            yield each.values.tolist(), each.counts.tolist(), each.distinct, each.dropped


def test_any_cut_and_any_order_give_one_summary():
    whole = table(150_000)
    cuts = [0, 1, 5000, 5000, 90_000, 150_000]
    parts = [summarise(whole[cuts[part] : cuts[part + 1]]) for part in (3, 0, 4, 2, 1)]
    merged = reduce(lambda first, second: second.merge(first), pickle.loads(pickle.dumps(parts)))
    assert list(histograms(merged)) == list(histograms(summarise(whole)))
    many = merged.columns["many"].labels
    assert many.histogram.distinct == pytest.approx(len(whole["many"].unique()), rel=0.05)
    assert len(many.names) <= 256 and len(pickle.dumps(merged)) < 2.5e6


@pytest.mark.parametrize("threads", [1, 3])
def test_blocks_and_threads_do_not_change_the_report(monkeypatch, threads):
    tables = table(12_000), table(9000, seed=1)
    expected = kb.compare_tables(*tables, by="few", joint=True)
    monkeypatch.setattr(files, "_BLOCK_ROWS", 2500)
    monkeypatch.setattr(pa, "cpu_count", lambda: threads)
    fold = sources.Source.fold  # what a cluster would be sent must survive pickling
    monkeypatch.setattr(
        sources.Source,
        "fold",
        lambda self, work, **how: fold(self, pickle.loads(pickle.dumps(work)), **how),
    )
    assert kb.compare_tables(*tables, by="few", joint=True) == expected


@given(st.lists(st.floats()))
def test_a_small_histogram_is_exact(values):
    values = np.array(values, float)
    histogram = Histogram.of(values)
    expected = np.unique_counts(values[~np.isnan(values)])
    assert np.array_equal(histogram.values, expected.values)
    assert np.array_equal(histogram.counts, expected.counts)


def test_rounding_keeps_quantiles_beside_an_outlier():
    values = np.append(1e9 + np.random.default_rng(0).normal(size=100_000), 1e300)
    levels = (0.001, 0.5, 0.999)
    found = Histogram.of(values).quantiles(*levels)
    assert np.allclose(found, np.quantile(values, levels), rtol=0, atol=0.005)


def test_long_strings_are_hashed_in_parts_to_the_same_end():
    strings = pa.array([f"{row} " * 20_000 for row in range(20)], pa.large_string())
    assert hashes(strings).tolist() == [hashes(strings[row : row + 1])[0] for row in range(20)]


@given(st.lists(st.text("ab\0é", max_size=20), min_size=2, unique=True))
def test_a_hash_depends_on_its_string_alone(strings):
    array = pa.array(strings, pa.large_string())
    together = hashes(array)
    assert len(set(together)) == len(strings)
    assert np.array_equal(hashes(array[1:]), together[1:])
    assert hashes(pa.array(strings[-1:], pa.large_string())) == together[-1]
