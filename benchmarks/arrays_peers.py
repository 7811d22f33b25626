"""What people compute KL and JS with today. Each entry turns p and q into a call to time."""

import jax
import jax.numpy as jnp
import numkong
import numpy as np
import scipy.spatial.distance
import scipy.stats
import torch

jax.config.update("jax_enable_x64", True)


def kl(xp, p, q):
    return (p * xp.log(p / q)).sum(-1)


def js(xp, p, q):
    m = (p + q) / 2
    return (p * xp.log(p / m) + q * xp.log(q / m)).sum(-1) / 2


def kl_of_logits(t, s):
    log_p, log_q = (x.float().log_softmax(-1) for x in (t, s))
    return torch.nn.functional.kl_div(log_q, log_p, log_target=True, reduction="none").sum(-1)


def js_of_logits(t, s):
    log_p, log_q = (x.float().log_softmax(-1) for x in (t, s))
    p, q = log_p.exp(), log_q.exp()
    log_m = ((p + q) / 2).log()
    return (p * (log_p - log_m) + q * (log_q - log_m)).sum(-1) / 2


FORMULAS = {"kl": kl, "js": js}
OF_LOGITS = {"kl": kl_of_logits, "js": js_of_logits}


def compiled(function):
    torch.compiler.reset()
    return torch.compile(function, dynamic=False)


def on_probabilities(measure, p, q):
    """Each peer's call. All give nats, though numkong's own unit is bits and its JS is a root."""
    formula = FORMULAS[measure]
    tensors, in_jax = [torch.from_numpy(x) for x in (p, q)], [jnp.asarray(x) for x in (p, q)]
    by_torch = compiled(lambda p, q: formula(torch, p, q))
    by_jax = jax.jit(lambda p, q: formula(jnp, p, q))
    if measure == "kl":
        own = {
            "SciPy": lambda: scipy.stats.entropy(p, q, axis=-1),
            "numkong": lambda: np.asarray(numkong.kullbackleibler(p, q)) * np.log(2),
        }
    else:
        own = {
            "SciPy": lambda: scipy.spatial.distance.jensenshannon(p, q, axis=-1) ** 2,
            "numkong": lambda: np.asarray(numkong.jensenshannon(p, q)) ** 2 * np.log(2),
        }
    return own | {
        "NumPy": lambda: formula(np, p, q),
        "torch.compile": lambda: by_torch(*tensors),
        "jax.jit": lambda: by_jax(*in_jax).block_until_ready(),
    }
