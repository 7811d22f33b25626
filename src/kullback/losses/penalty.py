"""KL(policy‖reference) from the log-probabilities of sampled tokens."""

from math import inf
from typing import Literal

import torch
from torch import Tensor

from kullback.arrays.conversion import to_numpy
from kullback.engines.portable.frameworks import is_in_memory
from kullback.engines.portable.namespace import ArrayNamespace
from kullback.engines.rowwise.entry import unit_pair
from kullback.losses import tokens
from kullback.losses.tokens import Reduction
from kullback.measures import KL
from kullback.measures.definition import Namespace, Value
from kullback.measures.options import checked_choice

_ORDER = "only log_reference requires gradients, and the policy comes first"


def kl_penalty(
    log_policy: Tensor,
    log_reference: Tensor,
    log_behaviour: Tensor | None = None,
    *,
    mask: Tensor | None = None,
    weights: Tensor | None = None,
    reduction: Reduction = "mean",
    denominator: float | Tensor | None = None,
) -> Tensor:
    """A loss whose expected value and gradient, token by token, are those of KL(policy‖reference).

    Each argument holds the sampled tokens' log-probabilities. `log_behaviour` is that of the policy
    that drew them, if it was an older one. Only the policy gets a gradient.
    """
    given = {"log_policy": log_policy, "log_reference": log_reference}
    given["log_behaviour"] = log_policy if log_behaviour is None else log_behaviour
    factors = _checked_factors(given, mask, weights, reduction, denominator)
    policy, reference, behaviour = (x.detach().to(factors.dtype) for x in given.values())
    ratio, (step, bend) = (policy - behaviour).exp(), _zeros_that_follow(log_policy)
    change = _usable(ratio * (policy - reference)) * step.expm1()
    change = change + _usable(ratio) * (bend * bend.exp() - bend.expm1())
    losses = _k3_values(policy, reference, behaviour) + change
    return tokens.reduced(losses, factors, reduction)


def kl_estimate(
    log_policy: Tensor,
    log_reference: Tensor,
    estimator: Literal["k1", "k2", "k3"] = "k3",
    *,
    mask: Tensor | None = None,
    weights: Tensor | None = None,
    reduction: Reduction = "mean",
    denominator: float | Tensor | None = None,
) -> Tensor:
    """For monitoring: with d = log_reference - log_policy, k1 = -d, k2 = d²/2, k3 = eᵈ - 1 - d.

    The gradients of k1 and k3 are not those of the KL, so train with `kl_penalty`.
    """
    checked_choice("estimator", estimator, ("k1", "k2", "k3"))
    given = {"log_policy": log_policy, "log_reference": log_reference}
    factors = _checked_factors(given, mask, weights, reduction, denominator)
    policy, reference = (x.to(factors.dtype) for x in given.values())
    losses = k1 = (policy - reference).where(factors != 0, 0)
    if estimator == "k2":
        losses = k1 * k1 / 2
    if estimator == "k3":
        step, bend = _zeros_that_follow(-k1)
        change = _usable((-k1.detach()).expm1()) * step.expm1() + (bend.expm1() - bend)
        losses = _k3_values(policy.detach(), reference.detach(), policy.detach()) + change
    return tokens.reduced(losses, factors, reduction)


def _zeros_that_follow(x: Tensor) -> tuple[Tensor, Tensor]:
    """How far x has moved, twice: a loss is its accurate value, plus its change written in these.

    The second is for terms whose first derivatives cancel, which must meet before the others.
    """
    step = (x - x.detach()).nan_to_num(0.0).to(torch.promote_types(x.dtype, torch.float32))
    return step, step.clone()


def _usable(slope: Tensor) -> Tensor:
    """Where it has overflowed there is no direction to follow, and inf × 0 would be NaN."""
    return slope.nan_to_num(0.0, 0.0, 0.0)


def _k3(xp: Namespace, policy: Value, reference: Value, behaviour: Value) -> Value:
    """KL's term for this token, over the chance of drawing it."""
    d = xp.where(policy == reference, 0.0, policy - reference)
    term = KL.term(xp, unit_pair(xp, xp.where(d < -1e30, -1e30, d)))  # so that 0 log 0 is 0
    scaled = term * xp.exp(xp.maximum(policy, reference) - behaviour)
    return xp.where((term == 0) | (term == inf), term, scaled)


def _k3_values(*logs: Tensor) -> Tensor:
    if not all(is_in_memory(x) for x in logs):
        return _k3(ArrayNamespace(list(logs)), *logs)
    from kullback.engines.cpu.elementwise import elementwise

    (values,) = elementwise(_k3, [to_numpy(x) for x in logs], logs[0].dtype == torch.float32)
    return torch.from_numpy(values)


def _checked_factors(
    given: dict[str, Tensor],
    mask: Tensor | None,
    weights: Tensor | None,
    reduction: Reduction,
    denominator: float | Tensor | None,
) -> Tensor:
    tokens.check_floats(**given)
    policy = given["log_policy"]
    tokens.check_order([given["log_reference"]], [policy], _ORDER)
    factors = tokens.token_factors(policy, mask, weights, reduction, denominator)
    for name, x in given.items():
        tokens.per_token(name, x, policy)
        if is_in_memory(x) and x.numel() and not x.max() <= 1e-2:
            wrong = ~(x <= 1e-2) & (factors != 0)
            if wrong.any():
                place = wrong.nonzero()[0].tolist()
                raise ValueError(
                    f"{name}{place or ''} is {x[*place]:g}, which is no log-probability; apply "
                    "log_softmax before picking the sampled tokens, and mask any padding"
                )
    return factors
