"""Coverage and `kind` on pairs that are hard for any estimator. It needs no peers."""

from typing import NamedTuple

import numpy as np
from scipy import stats

import kullback as kb
from benchmarks.pages import print_table
from benchmarks.samples_cases import SIZES, Case, Mixture, Product, percent, truths_of

REPEATS = {200: 100, 2_000: 40, 20_000: 10}


class Funnel(NamedTuple):
    """A standard normal whose first column sets the spread of the others."""

    taper: float
    columns: int

    def rvs(self, size, random_state):
        x = random_state.normal(size=(size, self.columns))
        x[:, 1:] *= np.exp(self.taper * x[:, :1])
        return x

    def logpdf(self, x):
        rest = stats.norm.logpdf(x[:, 1:], scale=np.exp(self.taper * x[:, :1]))
        return stats.norm.logpdf(x[:, 0]) + rest.sum(axis=1)


def _cases():
    normal, zero, unit = stats.multivariate_normal, np.zeros(4), np.eye(4)
    plain, spike = normal(zero, unit), normal(zero + 1, unit / 10)
    yield Case("funnel", 4, Funnel(0.25, 4), plain)
    yield Case("a narrow cluster", 4, Mixture((0.9, 0.1), (plain, spike)), plain)
    yield Case("wider normal", 4, normal(zero, 1.6 * unit), plain)
    yield Case("t₅ and normal", 1, Product(stats.t(5), 1), Product(stats.norm(), 1))
    yield Case("a pole", 1, Product(stats.beta(0.4, 1), 1), Product(stats.uniform(), 1))
    zipf = 1 / np.arange(1, 1001) / np.sum(1 / np.arange(1, 1001))
    for new in (300, 3_000):
        p, q = np.append(zipf, np.zeros(new)), np.append(0.9 * zipf, np.full(new, 0.1 / new))
        yield Case(f"Zipf, with a tenth in {new:,} new values", 0, p, q)


def _rows():
    for case in _cases():
        truths = truths_of(case)
        for size in SIZES:
            draws, cells = [case.draw(size, repeat) for repeat in range(REPEATS[size])], []
            for measure in ("kl", "js"):
                results = [kb.estimate(x, y, measure) for x, y in draws]
                covered = np.array([x.low <= truths[measure] <= x.high for x in results])
                promised = np.array([x.kind == "interval" for x in results])
                cells += [percent(covered[promised]), percent(~promised), percent(~covered)]
            yield case.name, f"{size:,}", *cells


def main():
    columns = "cover", "other kinds", "all misses"
    header = [f"{measure}: {column}" for measure in ("KL", "JS") for column in columns]
    print_table("Hard cases", ("Case", "Rows", *header), _rows())


if __name__ == "__main__":
    main()
