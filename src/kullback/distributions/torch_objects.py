"""Copies of PyTorch's distributions in float64, whole or some members at a time."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch

from kullback.distributions.formulas import widened
from kullback.distributions.objects import (
    arrays_of,
    fields_of,
    is_torch,
    is_transform,
    torch_family,
)


class GeneralizedPareto(torch.distributions.GeneralizedPareto):  # type: ignore[misc]
    """PyTorch's own density compares with a float32 constant, and so fails in float64."""

    def log_prob(self, value: Any) -> Any:
        z = (value - self.loc) / self.scale
        step = self.concentration * z
        small = step.abs() < 1e-8
        safe = torch.where(small, 1.0, step)
        slowing = torch.where(small, 1 - step / 2, safe.log1p() / safe)
        return -(1 + self.concentration) * z * slowing - self.scale.log()


def _copied(
    x: Any, convert: Callable[[Any, Any], Any], owner: Any = None, batch: Any = None
) -> Any:
    """x, with `convert(tensor, its distribution)` for each tensor, and without argument checks."""
    if isinstance(x, torch.Tensor):
        return convert(x, owner)
    if type(x) in (list, tuple):
        return type(x)(_copied(part, convert, owner, batch) for part in x)
    if not (is_torch(x) or is_transform(x)) or isinstance(x, torch.nn.Module):
        return x
    is_pareto = torch_family(x) == "GeneralizedPareto"
    copy: Any = object.__new__(GeneralizedPareto if is_pareto else type(x))
    owner = x if is_torch(x) else owner
    vars(copy).update(
        {name: _copied(value, convert, owner, batch) for name, value in fields_of(x).items()}
    )
    copy._validate_args = False
    if batch is not None:
        copy._batch_shape = batch
    return copy


def in_float64(dist: Any) -> Any:
    return _copied(dist, lambda x, _: widened(x)[0] if x.is_floating_point() else x)


def picked(dist: Any, index: tuple[Any, ...], tracked: bool) -> Any:
    """Members of a batch, on the CPU in float64, and with their gradient only if `tracked`."""

    def pick(x: Any, owner: Any) -> Any:
        own_axes = (
            1 if isinstance(owner, torch.distributions.Categorical) else len(owner.event_shape)
        )
        x = x.expand(dist.batch_shape + x.shape[x.ndim - own_axes :])[index] if index else x
        return (x if tracked else x.detach()).to("cpu", torch.float64)

    return _copied(dist, pick, batch=torch.Size(index[0].shape if index else ()))


@contextmanager
def seeded(dist: Any, seed: int) -> Iterator[None]:
    """PyTorch's distributions draw from the global generator, so it is put back afterwards."""
    devices = list({x.device for x in arrays_of(dist) if x.is_cuda})
    with torch.random.fork_rng(devices):
        torch.default_generator.manual_seed(seed)
        for device in devices:
            torch.cuda.default_generators[device.index].manual_seed(seed)
        yield
