"""Recognising an object as a member of a family with closed forms."""

from typing import Any

import numpy as np
from scipy import stats

from kullback.distributions import objects
from kullback.distributions.classics import Classic, classic, is_random_variable, is_scipys
from kullback.distributions.domains import FINITE, NOT_NAN
from kullback.distributions.families.counts import BINOMIAL, NEGATIVE_BINOMIAL, POISSON
from kullback.distributions.families.dirichlet import Dirichlet
from kullback.distributions.families.family import Member
from kullback.distributions.families.gammas import BETA, GAMMA
from kullback.distributions.families.locations import CAUCHY, LAPLACE, LOG_NORMAL, NORMAL, UNIFORM
from kullback.distributions.formulas import can_look, numbers, widened
from kullback.distributions.matrices import covariance
from kullback.distributions.matrices.algebra import unbroadcast
from kullback.distributions.matrices.covariance import Covariance
from kullback.distributions.matrices.gaussian import Gaussian
from kullback.distributions.matrices.low_rank import LowRank
from kullback.distributions.matrices.wishart import Wishart
from kullback.distributions.objects import first_given
from kullback.engines.portable import frameworks

# By SciPy's name: (loc, scale, *shapes) -> the member
_CLASSIC: dict[str, Any] = {
    "norm": lambda loc, scale: Member(NORMAL, (loc, scale)),
    "lognorm": lambda loc, scale, s: Member(LOG_NORMAL, (0.0, s, scale), (loc,)),
    "laplace": lambda loc, scale: Member(LAPLACE, (loc, scale)),
    "cauchy": lambda loc, scale: Member(CAUCHY, (loc, scale)),
    "uniform": lambda loc, scale: Member(UNIFORM, (loc, loc, scale)),
    "expon": lambda loc, scale: Member(GAMMA, (1.0, 1.0, scale), (loc,)),
    "gamma": lambda loc, scale, a: Member(GAMMA, (a, 1.0, scale), (loc,)),
    "erlang": lambda loc, scale, a: Member(GAMMA, (a, 1.0, scale), (loc,)),
    "chi2": lambda loc, scale, df: Member(GAMMA, (df / 2, 0.5, scale), (loc,)),
    "beta": lambda loc, scale, a, b: Member(BETA, (a, b), (loc, scale), stretch=scale),
    "poisson": lambda loc, _, mu: Member(POISSON, (mu,), (loc,)),
    "bernoulli": lambda loc, _, p: Member(BINOMIAL, (1.0, p, 0.0), (loc, 1.0)),
    "binom": lambda loc, _, n, p: Member(BINOMIAL, (n, p, 0.0), (loc, n)),
    "geom": lambda loc, _, p: Member(NEGATIVE_BINOMIAL, (1.0, p, 0.0), (loc + 1.0, 1.0)),
    "nbinom": lambda loc, _, n, p: Member(NEGATIVE_BINOMIAL, (n, p, 0.0), (loc, n)),
}


def of_classic(parts: Classic) -> Member | None:
    read = _CLASSIC.get(parts.name)
    return None if read is None else read(parts.loc, parts.scale, *parts.shapes.values())


def _trials(family: Any, count: Any, dist: Any) -> Member:
    name = first_given(dist, "probs", "logits")
    return Member(family, (count, getattr(dist, name), float(name == "logits")), (0.0, count))


def _torch_covariance(dist: Any) -> Covariance:
    name = first_given(dist, "covariance_matrix", "precision_matrix", "scale_tril")
    factor = dist._unbroadcasted_scale_tril
    if name == "scale_tril":
        return covariance.from_cholesky(name, factor, trusted=True)
    matrix = unbroadcast(getattr(dist, name), 2)
    if factor.element_size() < 8:  # its rounding would show, so it is made again
        matrix, factor = widened(matrix)[0], None
    read = covariance.from_matrix if name == "covariance_matrix" else covariance.from_precision
    return read(name, matrix, factor)


def _diagonal(mean: Any, variances: Any) -> Gaussian:
    return Gaussian(mean, LowRank(variances[..., None][..., :0], variances))


def _independent(dist: Any) -> Gaussian | None:
    base = dist.base_dist
    if objects.torch_family(base) != "Normal" or dist.reinterpreted_batch_ndims != 1:
        return None
    return _diagonal(base.loc, widened(base.scale)[0] ** 2)


_TORCH: dict[str, Any] = {
    "Normal": lambda d: Member(NORMAL, (d.loc, d.scale)),
    "LogNormal": lambda d: Member(LOG_NORMAL, (d.loc, d.scale, 1.0), (0.0,)),
    "Laplace": lambda d: Member(LAPLACE, (d.loc, d.scale)),
    "Cauchy": lambda d: Member(CAUCHY, (d.loc, d.scale)),
    "Uniform": lambda d: Member(UNIFORM, (d.low, d.high, 0.0)),
    "Exponential": lambda d: Member(GAMMA, (1.0, d.rate, 1.0), (0.0,)),
    "Gamma": lambda d: Member(GAMMA, (d.concentration, d.rate, 1.0), (0.0,)),
    "Beta": lambda d: Member(BETA, (d.concentration1, d.concentration0), (0.0, 1.0)),
    "Poisson": lambda d: Member(POISSON, (d.rate,), (0.0,)),
    "Bernoulli": lambda d: _trials(BINOMIAL, 1.0, d),
    "Binomial": lambda d: _trials(BINOMIAL, d.total_count, d),
    "Geometric": lambda d: _trials(NEGATIVE_BINOMIAL, 1.0, d),
    "Dirichlet": lambda d: Dirichlet(d.concentration),
    "Wishart": lambda d: Wishart(d.df, _torch_covariance(d)),
    "MultivariateNormal": lambda d: Gaussian(d.loc, _torch_covariance(d)),
    "LowRankMultivariateNormal": lambda d: Gaussian(
        d.loc, LowRank(*widened(d._unbroadcasted_cov_factor, d._unbroadcasted_cov_diag))
    ),
    "Independent": _independent,
}


def _scipy_gaussian(dist: Any) -> Gaussian | Member:
    given = dist.cov_object
    form = type(given).__name__
    if dist.dim == 1 and given.rank == 1:
        return Member(NORMAL, (dist.mean[0], np.sqrt(given.covariance[0, 0])))
    if form == "CovViaDiagonal" and given.rank == dist.dim:
        return _diagonal(dist.mean, np.diagonal(given.covariance))
    if form == "CovViaCholesky":
        return Gaussian(
            dist.mean, covariance.from_cholesky("cov", given.colorize(np.eye(dist.dim)).T)
        )
    if form == "CovViaPrecision":
        return Gaussian(dist.mean, covariance.from_precision("cov", given._precision))
    return Gaussian(dist.mean, covariance.from_matrix("cov", given.covariance))


_MULTIVARIATE: dict[str, Any] = {
    "multivariate_normal": _scipy_gaussian,
    "dirichlet": lambda d: Dirichlet(d.alpha),
    "wishart": lambda d: Wishart(d.df, covariance.from_matrix("scale", d.scale)),
}


def read(dist: Any) -> Any:
    """`dist` as a member of its family, or None if that has no closed forms."""
    if name := objects.torch_family(dist):
        is_log_normal = name == "TransformedDistribution" and isinstance(
            dist, objects.torch_class("LogNormal")
        )
        reader = _TORCH.get("LogNormal" if is_log_normal else name)
    elif parts := classic(dist):
        return of_classic(parts)
    elif isinstance(member := getattr(dist, "member", None), Gaussian):
        return member
    else:
        reader = _MULTIVARIATE.get(objects.kind_of(dist)) if is_scipys(dist) else None
    return None if reader is None else reader(dist)


def as_scalar(dist: Any) -> Any:
    """A normal of vectors with one entry as one of plain numbers, and any other as it is."""
    if objects.event_shape(dist) != (1,) or not isinstance(normal := read(dist), Gaussian):
        return dist
    mean = widened(normal.mean, *objects.arrays_of(dist))[0]
    variance = normal.full(mean).dense()
    if not (variance > 0).all():
        return dist
    make = objects.torch_class("Normal") if frameworks.is_torch(mean) else stats.norm
    return make(mean[..., 0], variance[..., 0, 0] ** 0.5)


def check(**given: Any) -> None:
    """Raise for the first parameter that is outside its range."""
    for name, dist in given.items():
        if isinstance(components := getattr(dist, "components", None), list):
            check(**{f"{name}.components[{i}]": x for i, x in enumerate(components)})
        elif is_random_variable(dist):
            _check_random_variable(name, dist)
        elif parts := classic(dist):
            parts.check(name)
        elif objects.is_torch(dist):
            _check_torch(name, dist)
        elif objects.kind_of(dist) == "multivariate_normal":
            FINITE.checked(f"{name}'s mean", dist.mean)


def _check_random_variable(name: str, dist: Any) -> None:
    """SciPy has checked these itself, but only leaves NaN behind."""
    if np.isnan(dist.support()[0]).any():
        raise ValueError(
            f"one of {name}'s parameters is outside its range, such as a scale that is not "
            "positive; SciPy has replaced them all with NaN"
        )


def _check_torch(name: str, dist: Any) -> None:
    for inner in filter(objects.is_torch, vars(dist).values()):
        _check_torch(name, inner)
    try:
        constraints = dist.arg_constraints
    except NotImplementedError:
        return
    for parameter, constraint in constraints.items():
        value = vars(dist).get(parameter)
        if value is None or not can_look(value) or type(constraint).__name__ == "_Dependent":
            continue
        if parameter == "logits":  # PyTorch's own check of this is slow
            NOT_NAN.checked(f"{name}'s logits", value)
            continue
        if parameter != "df":
            FINITE.checked(f"{name}'s {parameter}", value)
        if not (fits := numbers(constraint.check(value))).all():
            place = np.argwhere(~fits)[0].tolist() or ""
            raise ValueError(f"{name}'s {parameter}{place} must satisfy {constraint}")
