"""How often `compare_tables` raises a false alarm, and how often it finds a real change.

python -m benchmarks.tables_verdicts [TRIALS]
"""

import sys

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import stats

import kullback as kb
from benchmarks.pages import print_table
from benchmarks.tables_data import TEN_COLUMNS, real_tables, ten_columns

SIZES = (50, 200, 1500, 20_000)


def halves(table, sizes, random):
    """Two samples with no row in common or, if the table is too small, with replacement."""
    rows = random.choice(len(table), sum(sizes), replace=sum(sizes) > len(table))
    return table.take(rows[: sizes[0]]), table.take(rows[sizes[0] :])


def false_alarms(table, sizes, trials, **options):
    random = np.random.default_rng(sizes)
    reports = [
        kb.compare_tables(*halves(table, sizes, random), min_effect=0, **options)
        for _ in range(trials)
    ]
    return f"{np.mean([report.drift for report in reports]):.1%}"


def ours(reference, current):
    """The least p-value, adjusted for the number of columns."""
    return min(each.p_value for each in kb.compare_tables(reference, current, min_effect=0).columns)


def classical(reference, current):
    """Kolmogorov-Smirnov for numbers and χ² for categories, with Bonferroni's adjustment.

    So that they can see nulls at all, null is a category, and numbers get a χ² test of it too.
    """

    def chi_squared(a, b):
        codes, names = pd.factorize(pd.concat([a, b]), use_na_sentinel=False)
        counts = [np.bincount(part, minlength=len(names)) for part in np.split(codes, [len(a)])]
        return stats.chi2_contingency(counts, correction=False).pvalue

    def p_value(a, b):
        if a.dtype.kind not in "if":
            return chi_squared(a, b)
        p = stats.ks_2samp(a.dropna(), b.dropna(), method="asymp").pvalue
        return 2 * min(p, chi_squared(a.isna(), b.isna())) if a.hasnans or b.hasnans else p

    return min(p_value(reference[name], current[name]) for name in reference) * reference.shape[1]


def shifts(random):
    """By kind: a column, and how its current side changes. `s` is the strength, near 1/√rows."""

    def some(x, share):
        return random.random(len(x)) < share

    def moved(x, s):
        return x + 5.5 * s * (x.quantile(0.75) - x.quantile(0.25)) / 1.35

    def stretched(x, s):
        return x.median() + (x - x.median()) * np.exp(5 * s)

    def tailed(x, s):
        far = x.median() + (x - x.median()) * 8
        return x.mask(some(x, 3 * s), far)

    def mixed(x, s):
        return x.mask(some(x, 3 * s), x.quantile(0.85) + 0.1 * x.std() * random.normal(size=len(x)))

    def reweighted(x, s):
        codes, names = pd.factorize(x, use_na_sentinel=False)
        weights = np.exp(7 * s * random.normal(size=len(names)))[codes]
        # Drawn from the larger pool that `detection` gives, so that rows do not repeat.
        return x.iloc[np.argsort(random.exponential(size=len(x)) / weights)]

    def whole(change):  # minutes stay whole, or the fractions alone would give the change away
        return lambda x, s: np.floor(change(x, s) + random.random(len(x)))

    def on_numbers(change):
        return [("speed", change), ("arr_delay", whole(change)), ("air_time", whole(change))]

    def on(change, *names):
        return [(name, change) for name in names]

    return {
        "mean": on_numbers(moved),
        "variance": on_numbers(stretched),
        "tail": on_numbers(tailed),
        "mixture": on_numbers(mixed),
        "nulls": on(lambda x, s: x.mask(some(x, 1.5 * s)), "speed", "dep_delay", "dest"),
        "all category shares": on(reweighted, "origin", "carrier", "dest", "tailnum"),
        "one category's share": on(
            lambda x, s: x.mask(some(x, 2.5 * s), x.mode()[0]),
            "origin",
            "carrier",
            "dest",
            "tailnum",
        ),
    }


def detection(table, rows, trials):
    """Per kind of shift, each method's hits at p ≤ 0.05, and calibrated to 5% false alarms."""
    random = np.random.default_rng(rows)
    methods = (ours, classical)
    pairs = (halves(table, (rows, rows), random) for _ in range(5 * trials))
    nulls = np.array([[method(*pair) for method in methods] for pair in pairs])
    limits = np.array([[0.05, 0.05], np.quantile(nulls, 0.05, axis=0)])
    yield "no change", (nulls[:, None] <= limits).mean(axis=0).ravel()
    for kind, cases in shifts(random).items():
        found = []
        for name, change in cases * (trials // len(cases)):
            pool = 8 * rows if kind == "all category shares" else rows
            reference, current = halves(table[[name]], (rows, pool), random)
            current = change(current[name], rows**-0.5).iloc[:rows].to_frame()
            # The one changed column pays for all ten, as it would in the whole table.
            found.append([method(reference, current) * len(TEN_COLUMNS) for method in methods])
        yield kind, (np.array(found)[:, None] <= limits).mean(axis=0).ravel()


def print_false_alarms(trials):
    tables = {name: pa.table(table).combine_chunks() for name, table in real_tables().items()}
    sizes = [(rows, rows) for rows in SIZES] + [(20_000, 100)]
    cases = [(name, table, {}) for name, table in tables.items()]
    cases += [("flights, joint", tables["flights"], {"joint": True})]
    cases += [("flights, by origin", tables["flights"], {"by": "origin"})]
    print_table(
        "Tables with a false alarm",
        ["Table", "Columns", *(f"{n:,} v {m:,}" for n, m in sizes)],
        (
            [
                name,
                table.num_columns,
                *(false_alarms(table, each, trials, **options) for each in sizes),
            ]
            for name, table, options in cases
        ),
    )


def print_detection(trials):
    table = ten_columns(300_000, seed=0)
    results = {rows: dict(detection(table, rows, trials)) for rows in SIZES}
    kinds = list(results[SIZES[0]])
    header = ["kullback", "KS and χ²", "kullback, calibrated", "KS and χ², calibrated"]

    def row(name, rates):
        return [name, *(f"{rate:.1%}" for rate in np.mean(rates, axis=0))]

    by_kind = [row(kind, [each[kind] for each in results.values()]) for kind in kinds]
    print_table("Detection, averaged over the sizes", ["Shift", *header], by_kind)
    by_size = [
        row(f"{rows:,}", [each[kind] for kind in kinds[1:]]) for rows, each in results.items()
    ]
    everything = row("all", [each[kind] for each in results.values() for kind in kinds[1:]])
    print_table("Detection, averaged over the shifts", ["Rows", *header], [*by_size, everything])


def main(trials=400):
    print_false_alarms(trials)
    print_detection(trials // 4)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
