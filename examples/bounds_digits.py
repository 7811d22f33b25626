"""Certify the error of a classifier of scikit-learn's handwritten digits, without a test set.

A network is trained on half of the examples. A normal distribution around its weights is the prior.
The posterior is then trained on the certificate itself, which the other half pays for.
Needs PyTorch and scikit-learn. The images are from the UCI Optical Recognition of Handwritten
Digits data set, by E. Alpaydin and C. Kaynak.
"""

import torch
from sklearn.datasets import load_digits
from torch.distributions import Normal
from torch.nn.functional import cross_entropy

import kullback as kb

HIDDEN, PRIOR_SCALE, DRAWS, DELTA = 32, 0.05, 5000, 0.05


def scores(weights, images):
    """`(draws, weights), (images, 64) -> (draws, images, 10)`."""
    first, second = weights.split([64 * HIDDEN, HIDDEN * 10], dim=-1)
    return (images @ first.unflatten(-1, (64, HIDDEN))).relu() @ second.unflatten(-1, (HIDDEN, 10))


def error(posterior, images, labels, draws):
    wrong = 0
    for _ in range(draws // 100):
        wrong += (scores(posterior.sample((100,)), images).argmax(-1) != labels).sum().item()
    return wrong / (draws * len(labels))


def minimise(loss, parameters, steps, rate):
    optimiser = torch.optim.Adam(parameters, lr=rate)
    for _ in range(steps):
        optimiser.zero_grad()
        loss().backward()
        optimiser.step()


def certify():
    torch.manual_seed(0)
    digits = load_digits()
    images, labels = torch.tensor(digits.data / 16 - 0.3).float(), torch.tensor(digits.target)
    parts = torch.randperm(len(labels)).split([750, 750, 297])
    for_prior, for_bound, for_test = ((images[part], labels[part]) for part in parts)

    centre = (0.1 * torch.randn(74 * HIDDEN)).requires_grad_()

    def training_loss():
        weights = Normal(centre, PRIOR_SCALE).rsample()
        return cross_entropy(scores(weights, for_prior[0]), for_prior[1])

    minimise(training_loss, [centre], steps=300, rate=0.02)
    prior = Normal(centre.detach().clone(), PRIOR_SCALE)
    log_scale = prior.scale.log().requires_grad_()

    def smooth_certificate():
        posterior = Normal(centre, log_scale.exp())
        chances = scores(posterior.rsample((4,)), for_bound[0]).softmax(-1)
        risk = 1 - chances[:, range(750), for_bound[1]].mean()
        return kb.bounds.pac_bayes(risk, kl=kb.kl(posterior, prior).sum(), n=750, delta=DELTA)

    minimise(smooth_certificate, [centre, log_scale], steps=60, rate=0.001)
    posterior = Normal(centre.detach(), log_scale.detach().exp())
    risk, kl = error(posterior, *for_bound, DRAWS), kb.kl(posterior, prior).sum().item()
    return {
        "sampled error": risk,
        "KL": kl,
        "certificate": kb.bounds.pac_bayes(risk, kl=kl, n=750, delta=DELTA, draws=DRAWS),
        "test error": error(posterior, *for_test, 500),
    }


if __name__ == "__main__":
    for name, value in certify().items():
        print(f"{name:>13}: {value:.4f}")
