"""The kernels as PyTorch operators, which autograd and `torch.compile` can use."""

from typing import Any

import torch
from torch import Tensor

from kullback import measures
from kullback.arrays import tensors
from kullback.arrays.conversion import float_for
from kullback.engines import portable
from kullback.engines.portable.frameworks import is_traced
from kullback.engines.rowwise import Job
from kullback.measures import Measure

# They may copy a few numbers to the device, or wait for it.
TAGS = (torch.Tag.cudagraph_unsafe,)
_numbered: list[Measure] = []  # those that a name cannot rebuild


@torch.compiler.assume_constant_result
def _number(measure: Measure, identity: int) -> str:
    """Passing `identity` makes `torch.compile` start again for another measure."""
    from kullback.engines import cpu

    if measure not in _numbered:
        _numbered.append(measure)
    return str(_numbered.index(measure)) if cpu.can_compile(measure) else ""


def key_of(measure: Measure) -> str:
    """Text by which an operator finds the measure; empty if no kernel can hold its formula."""
    is_family = isinstance(measure, (measures.JensenShannon, measures.Alpha, measures.Renyi))
    if (
        is_family
        or measures.NAMED.get(measure.name) is measure
        or measure.name.startswith("entropy:")
    ):
        return measure.name
    return _number(measure, id(measure))


def measure_of(key: str) -> Measure:
    if key.startswith("entropy:"):
        return measures.renyi_entropy(float(key.removeprefix("entropy:")))
    return _numbered[int(key)] if key.isdecimal() else measures.resolve(key)


def is_plain(x: Tensor) -> bool:
    """Whether all that can be asked of x is its value and reverse-mode gradients."""
    if torch._C._are_functorch_transforms_active() or torch.jit.is_tracing():
        return False
    if torch.compiler.is_compiling():
        return not torch.compiler.is_exporting()
    return not is_traced(x) and torch.autograd.forward_ad.unpack_dual(x).tangent is None


def _is_only_mapping() -> bool:
    """Whether `vmap` is the one transformation at work. The operators have a rule for no other."""
    if torch.compiler.is_compiling() or torch.autograd.forward_ad._current_level >= 0:
        return False
    active = torch._C._functorch.get_interpreter_stack() or ()
    return {x.key() for x in active} == {torch._C._functorch.TransformType.Vmap}


def by_kernel(job: Job, inputs: list[Tensor], dtype: torch.dtype) -> Tensor | None:
    """Each row's value with its gradient, or None if this is work for the portable engine."""
    has_kernel = inputs[0].is_cpu or tensors.uses_triton(inputs[0])
    reachable = all(is_plain(x) for x in inputs) or _is_only_mapping()
    if not (has_kernel and reachable and (key := key_of(job.measure))):
        return None
    p, q = (*torch.broadcast_tensors(*map(saveable, inputs)), None)[:2]
    return _values(p, q, key, job.kind, list(job.tolerances)).to(dtype)


def saveable(x: Tensor) -> Tensor:
    """Autograd refuses to keep a tensor made in inference mode, as a teacher's often is."""
    return x.clone() if not torch.compiler.is_compiling() and x.is_inference() else x


def _job(key: str, kind: Any, tolerances: list[float]) -> Job:
    return Job(measure_of(key), kind, tuple(tolerances))


def _given(p: Tensor, q: Tensor | None) -> list[Tensor]:
    return [p] if q is None else [p, q]


@torch.library.custom_op("kullback::values", mutates_args=(), tags=TAGS)
def _values(p: Tensor, q: Tensor | None, key: str, kind: str, tolerances: list[float]) -> Tensor:
    return tensors.evaluate(_job(key, kind, tolerances), _given(p, q), None, ())


@torch.library.custom_op("kullback::gradient", mutates_args=(), tags=TAGS)
def _gradient(
    p: Tensor, q: Tensor | None, side: int, factors: Tensor, key: str, kind: str
) -> Tensor:
    """For rows whose values have been found, so that their sums need no second check."""
    inputs = _given(p, q)
    gradient = tensors.empty(p.shape, inputs[side].dtype, p.device)
    targets = [None] * side + [gradient.view(-1, p.shape[-1])]
    tensors.evaluate(_job(key, kind, [1.0] * len(inputs)), inputs, factors, targets)
    return gradient


@_values.register_fake
def _empty_values(p: Tensor, q: Tensor | None, *_: Any) -> Tensor:
    return p.new_empty(p.shape[:-1], dtype=float_for(_given(p, q)))


@_gradient.register_fake
def _empty_gradient(p: Tensor, q: Tensor | None, side: int, *_: Any) -> Tensor:
    return _given(p, q)[side].new_empty(p.shape)


@_values.register_vmap
def _mapped_values(info: Any, axes: Any, p: Tensor, q: Tensor | None, *options: Any) -> Any:
    given = [
        x.expand(info.batch_size, *x.shape) if axis is None else x.movedim(axis, 0)
        for x, axis in zip(_given(p, q), axes, strict=False)
    ]
    return _values(*(*given, None)[:2], *options), 0


def _keep_inputs(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    p, q, *ctx.options = inputs
    ctx.save_for_backward(p, q)


def _backward(ctx: Any, factors: Tensor) -> tuple[Any, ...]:
    (p, q), sides = ctx.saved_tensors, [side for side in (0, 1) if ctx.needs_input_grad[side]]
    if torch.is_grad_enabled():  # the gradient is itself to be differentiated
        job = _job(*ctx.options)
        inputs = [x.view_as(x) for x in _given(p, q)]  # one tensor may be both inputs
        dtype = float_for(inputs, job.measure.needs_float64)
        values = portable.evaluate(job, inputs, dtype).to(factors.dtype)
        found = torch.autograd.grad(values, [inputs[i] for i in sides], factors, create_graph=True)
    else:
        found = [_gradient(p, q, side, factors, *ctx.options[:2]) for side in sides]
    gradients = dict(zip(sides, found, strict=True))
    return gradients.get(0), gradients.get(1), None, None, None


_values.register_autograd(_backward, setup_context=_keep_inputs)
