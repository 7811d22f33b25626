"""Taking apart SciPy's distributions of one variable, where their meaning is certain."""

from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from kullback.distributions.domains import FINITE, POSITIVE

_GENERATORS = stats.rv_continuous | stats.rv_discrete


def is_scipys(x: Any) -> bool:
    """A subclass, or a namesake from elsewhere, may have another density."""
    return type(x).__module__.startswith("scipy.")


def is_random_variable(dist: Any) -> bool:
    """Whether it is of SciPy's newer classes, such as `Normal` or `Mixture`."""
    return hasattr(dist, "iccdf")


class Classic(NamedTuple):
    """A distribution of SciPy's classic kind: a generator, its shapes, a location and a scale."""

    generator: Any
    shapes: dict[str, Any]
    loc: Any = 0.0
    scale: Any = 1.0

    @property
    def name(self) -> str:
        """SciPy's own name for it, or nothing for a user's, whatever that is called."""
        name = self.generator.name
        return name if type(self.generator) is type(vars(stats).get(name)) else ""

    @property
    def values(self) -> tuple[Any, ...]:
        return *self.shapes.values(), self.loc, self.scale

    def check(self, name: str) -> None:
        FINITE.checked(f"{name}'s loc", self.loc)
        POSITIVE.checked(f"{name}'s scale", self.scale)
        if not self.shapes:
            return
        with np.errstate(all="ignore"):
            shapes = np.broadcast_arrays(*self.shapes.values())
            fits = np.asarray(self.generator._argcheck(*shapes), bool)
        if not fits.all():
            place = np.argwhere(~fits)[0].tolist()
            listed = ", ".join(
                f"{n}={x[*place]:g}" for n, x in zip(self.shapes, shapes, strict=True)
            )
            raise ValueError(
                f"{name}{place or ''} has {listed}, which {self.generator.name} does not allow"
            )


def classic(dist: Any) -> Classic | None:
    """`dist` taken apart, if it is frozen or a newer object that stands for a frozen one."""
    if isinstance(dist, _GENERATORS):
        return Classic(dist, {})
    if isinstance(generator := getattr(dist, "dist", None), _GENERATORS):
        if not is_scipys(dist):
            raise TypeError(
                f"a {type(dist).__name__} wraps a SciPy generator, but may not share its density; "
                "subclass scipy.stats.rv_continuous or rv_discrete instead"
            )
        return _of_frozen(dist, generator)
    return _of_random_variable(dist) if is_random_variable(dist) and is_scipys(dist) else None


def _shape_names(generator: Any) -> list[str]:
    return [] if hasattr(generator, "xk") else (generator.shapes or "").replace(",", " ").split()


def _of_frozen(dist: Any, generator: Any) -> Classic:
    if type(generator).__name__ == "poisson_binom_gen":  # its one shape is a whole list of chances
        outcomes = np.arange(dist.support()[0], dist.support()[1] + 1)
        return Classic(stats.rv_discrete(values=(outcomes, dist.pmf(outcomes))), {})
    shapes, loc, scale = generator._parse_args(*dist.args, **dist.kwds)
    named = zip(_shape_names(generator), map(_as_numbers, shapes), strict=False)
    return Classic(generator, dict(named), _as_numbers(loc), _as_numbers(scale))


def _as_numbers(x: Any) -> Any:
    return x if isinstance(x, (int, float)) else np.asarray(x)[()]


def _of_random_variable(dist: Any) -> Classic | None:
    """If SciPy moves a private attribute that is read here, the object is integrated instead."""
    kind = type(dist).__name__
    if kind in ("Normal", "StandardNormal"):
        return Classic(stats.norm, {}, dist.mu, dist.sigma)
    if kind == "Uniform":
        return Classic(stats.uniform, {}, dist.a, dist.b - dist.a)
    if kind == "Binomial":
        return Classic(stats.binom, {"n": dist.n, "p": dist.p})
    if kind == "ShiftedScaledDistribution" and (inner := classic(getattr(dist, "_dist", None))):
        mirrored = inner.name in ("norm", "laplace", "cauchy")
        if mirrored or np.all(dist.scale > 0):
            loc = dist.loc + dist.scale * inner.loc
            return inner._replace(loc=loc, scale=abs(dist.scale) * inner.scale)
    # `make_distribution` borrows the methods of the generator that it was given.
    for method in ("_logpdf_formula", "_pdf_formula", "_logpmf_formula", "_pmf_formula"):
        generator = getattr(vars(type(dist)).get(method), "__self__", None)
        if isinstance(generator, _GENERATORS) and is_scipys(generator):
            return Classic(generator, {x: getattr(dist, x) for x in _shape_names(generator)})
    return None
