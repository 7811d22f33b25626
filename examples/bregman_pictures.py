"""Draw the pictures of docs/bregman-plots.md: `python examples/bregman_pictures.py FOLDER`."""

import sys
from pathlib import Path

import numpy as np
from matplotlib import pyplot

import kullback as kb

folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
squared, entropy, burg = (
    kb.bregman.SquaredEuclidean(),
    kb.bregman.NegativeEntropy(),
    kb.bregman.Burg(),
)


def panels():
    return pyplot.subplots(1, 3, figsize=(11, 3.6), layout="constrained")[1]


def save(name):
    pyplot.savefig(folder / f"bregman-{name}.png", dpi=90)


for ax, generator in zip(panels(), (squared, entropy, burg), strict=True):
    kb.plot.tangent(generator, ax=ax)
save("tangent")

left, middle, right = panels()
kb.plot.balls(entropy, [[1, 1], [4, 2]], [0.1, 0.3, 0.6], ax=left)
kb.plot.balls(burg, [[1, 1], [4, 2]], [0.05, 0.1, 0.2], side="left", ax=middle)
kb.plot.balls(entropy, [[0.8, 0.1, 0.1], [0.2, 0.4, 0.4]], [0.02, 0.06, 0.12], ax=right)
save("balls")

rng = np.random.default_rng(0)
rates, mixtures = rng.gamma(2.0, size=(800, 2)), rng.dirichlet([1, 1, 1], 800)
left, middle, right = panels()
for ax, generator, points in ((left, burg, rates), (right, entropy, mixtures)):
    centres = kb.bregman.KMeans(6, divergence=generator).fit(points).cluster_centers_
    kb.plot.cells(generator, centres, points, ax=ax)
kb.plot.cells(entropy, centres, side="left", ax=middle).set_title('NegativeEntropy(), side="left"')
save("cells")
