"""Draw the pictures of docs/primer.md: `python examples/primer_pictures.py FOLDER`."""

import sys
from pathlib import Path

import numpy as np
from matplotlib import pyplot
from scipy import optimize, stats

import kullback as kb

folder = Path(sys.argv[1] if len(sys.argv) > 1 else ".")
WEATHER = ["sun", "cloud", "rain", "snow"]
TRUTH, FORECAST = np.array([4, 2, 1, 1]) / 8, np.array([1, 4, 2, 1]) / 8
pyplot.rcParams.update({"axes.spines.top": False, "axes.spines.right": False, "font.size": 11})


def panels(**options):
    return pyplot.subplots(1, 2, figsize=(9, 3.2), layout="constrained", **options)[1]


def save(name):
    pyplot.savefig(folder / f"primer-{name}.png", dpi=100)


def draw_surprise():
    left, right = panels()
    chance = np.linspace(0, 1, 1001)
    left.plot(chance, kb.surprisal(chance, base=2))
    for name, p in {"sun": 1 / 2, "cloud": 1 / 4, "rain, snow": 1 / 8}.items():
        bits = kb.surprisal(p, base=2)
        left.plot(p, bits, "oC0")
        left.annotate(name, (p, bits), (6, 4), textcoords="offset points")
    left.set(title="Surprise at an outcome", xlabel="its probability", ylabel="bits", ylim=(0, 6))
    right.plot(chance, kb.entropy(np.stack([chance, 1 - chance], axis=-1), base=2))
    right.set(title="Entropy of a coin", xlabel="probability of heads", ylim=(0, 1.05))
    save("surprise")


def draw_areas():
    left, right = panels(sharey=True)
    middles = TRUTH.cumsum() - TRUTH / 2
    least = kb.surprisal(TRUTH, base=2)
    for ax, belief, colour in ((left, TRUTH, "C0"), (right, FORECAST, "C1")):
        ax.bar(middles, kb.surprisal(belief, base=2), TRUTH, color=colour, alpha=0.6, ec="white")
        ax.set_xticks(middles, WEATHER)
        ax.set(xlabel="width: how often it happens, p", yticks=range(4), xlim=(0, 1), ylim=(0, 3.3))
    right.stairs(least, [0, *TRUTH.cumsum()], baseline=None, color="C0", linewidth=2)
    right.text(middles[0], least[0] + 0.1, "believing p", color="C0", ha="center", weight="bold")
    entropy, cross = kb.entropy(TRUTH, base=2), kb.cross_entropy(TRUTH, FORECAST, base=2)
    left.set(title=f"Believing p: area = entropy = {entropy:g}", ylabel="surprise in bits")
    right.set(title=f"Believing q: area = cross-entropy = {cross:g}")
    save("areas")


def draw_asymmetry():
    p = kb.distributions.Mixture([stats.norm(-2, 0.6), stats.norm(2, 0.6)], weights=[0.6, 0.4])
    best = optimize.minimize(
        lambda x: kb.kl(stats.norm(x[0], np.exp(x[1])), p), [-1, -0.5], method="Nelder-Mead"
    )
    fits = {
        "Least KL(p‖q): q covers both peaks": kb.distributions.project(p, "normal"),
        "Least KL(q‖p): q picks one": stats.norm(best.x[0], np.exp(best.x[1])),
    }
    x = np.linspace(-6, 6, 601)
    for ax, (title, q) in zip(panels(sharey=True), fits.items(), strict=True):
        ax.fill_between(x, np.exp(p.logpdf(x)), alpha=0.4, linewidth=0, label="p")
        ax.plot(x, q.pdf(x), "C1", linewidth=2, label="q")
        ax.set(title=title, yticks=[], ylim=(0, 0.7))
        ax.legend(frameon=False)
    save("asymmetry")


def draw_bregman():
    coins = kb.bregman.BinaryEntropy()
    for ax, (x, y) in zip(panels(), [(0.5, 0.9), (0.9, 0.5)], strict=True):
        gap = kb.plot.tangent(coins, x, y, limits=(0, 1), ax=ax).gap
        ax.set(title=f"Truth x = {x}, belief y = {y}: KL = {gap:.2f}", ylim=(-1.3, 0.3))
        ax.set(xlabel="probability of heads", ylabel="nats")
        ax.legend(loc="lower left", frameon=False)
    save("bregman")


for draw in (draw_surprise, draw_areas, draw_asymmetry, draw_bregman):
    draw()
