"""The losses as the textbook writes them, for float64 autograd."""

import torch


def _kl(log_p, log_q):
    return (log_p.exp() * (log_p - log_q)).sum(-1)


def _js(log_p, log_q, w=0.5):
    log_m = (w * log_p.exp() + (1 - w) * log_q.exp()).log()
    return w * _kl(log_p, log_m) + (1 - w) * _kl(log_q, log_m)


def _log_overlap(log_p, log_q, a):
    return (a * log_p + (1 - a) * log_q).logsumexp(-1)


DEFINITIONS = {
    "kl": _kl,
    "reverse_kl": lambda p, q: _kl(q, p),
    "jeffreys": lambda p, q: _kl(p, q) + _kl(q, p),
    "js": _js,
    "js:0.1": lambda p, q: _js(p, q, 0.1),
    "js_distance": lambda p, q: _js(p, q).sqrt(),
    "total_variation": lambda p, q: (p.exp() - q.exp()).abs().sum(-1) / 2,
    "squared_hellinger": lambda p, q: -_log_overlap(p, q, 0.5).expm1(),
    "bhattacharyya": lambda p, q: -_log_overlap(p, q, 0.5),
    "chi_squared": lambda p, q: _log_overlap(p, q, 2).expm1(),
    "reverse_chi_squared": lambda p, q: _log_overlap(q, p, 2).expm1(),
    "alpha:0.3": lambda p, q: _log_overlap(p, q, 0.3).expm1() / (0.3 * -0.7),
    "renyi:0.7": lambda p, q: _log_overlap(p, q, 0.7) / -0.3,
    "renyi:2": lambda p, q: _log_overlap(p, q, 2),
    "renyi:inf": lambda p, q: (p - q).amax(-1),
}


def per_token(teacher, student, measure="kl", temperature=1):
    return DEFINITIONS[measure](*((x / temperature).log_softmax(-1) for x in (teacher, student)))


def randoms(*shapes, dtype=torch.float32):
    generator = torch.Generator().manual_seed(0)
    return [torch.randn(shape, generator=generator).to(dtype) for shape in shapes]


def assert_matches(ours, plain, inputs, tolerance=1e-5, upstream=1.0):
    """The value, and the gradient in each input, against `plain` on the inputs in float64."""
    results = []
    for function, dtype in ((ours, None), (plain, torch.float64)):
        leaves = [x.detach().to(dtype or x.dtype).requires_grad_() for x in inputs]
        value = function(*leaves)
        results.append([value, *torch.autograd.grad((value * upstream).sum(), leaves)])
    for found, right in zip(*results, strict=True):
        assert found.shape == right.shape
        assert (found - right).norm() <= tolerance * right.norm()
