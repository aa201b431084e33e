"""Each sampler against its exact distribution.

Exact noise cannot be seeded, so a test fails only at odds of 10⁻⁷. Each one also shows that a
slightly wrong distribution would have failed.
"""

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import chisquare

from popbench.privacy.noise import SecureNoise, SeededNoise

RISK = 1e-7


@pytest.fixture(params=["seeded", "exact"])
def noise(request):
    return SeededNoise(np.random.default_rng(0)) if request.param == "seeded" else SecureNoise()


def fit(draws, support, log_weights):
    """Pearson's p-value, in bins of at least 4% each where the support allows."""
    chances = softmax(log_weights)
    assert support[0] <= draws.min() and draws.max() <= support[-1]
    middles = np.cumsum(chances) - chances / 2
    bins = np.unique((middles * 25).astype(int).clip(0, 24), return_inverse=True)[1]
    seen = np.bincount(bins[draws - support[0]], minlength=bins[-1] + 1)
    return chisquare(seen, np.bincount(bins, chances) * len(draws)).pvalue


@pytest.mark.parametrize("scale", [0.4, 1.0, 2.7, 150.0])
@pytest.mark.parametrize("kind", ["laplace", "gaussian"])
def test_added_noise_has_its_exact_distribution(noise, kind, scale):
    n = 400_000
    counts = np.arange(n).reshape(-1, 4)
    noisy = getattr(noise, kind)(counts, scale)
    assert noisy.shape == counts.shape and noisy.dtype == np.int64
    draws, z = (noisy - counts).ravel(), np.arange(-int(40 * scale), int(40 * scale) + 1)

    def log_weights(s):
        return -np.abs(z) / s if kind == "laplace" else -(z**2) / (2 * s**2)

    assert fit(draws, z, log_weights(scale)) > RISK
    assert fit(draws, z, log_weights(scale * 1.03)) < RISK
    assert abs(np.corrcoef(draws[1:], draws[:-1])[0, 1]) < 6 / np.sqrt(n)


@pytest.mark.parametrize("kind", ["laplace", "gaussian"])
def test_seeded_tails_are_as_heavy_as_they_should_be(kind):
    draws = getattr(SeededNoise(np.random.default_rng(1)), kind)(np.zeros(10**6, int), 3.0)
    z = np.arange(-200, 201)
    chances = softmax(-np.abs(z) / 3 if kind == "laplace" else -(z**2) / 18)
    edge = 24 if kind == "laplace" else 11
    expected = 10**6 * chances[np.abs(z) >= edge].sum()
    assert abs((np.abs(draws) >= edge).sum() - expected) < 4 * np.sqrt(expected) < expected / 4


def test_selection_is_the_exponential_mechanism(noise):
    scores, scale = np.array([0.0, 3.0, 3.0, 5.0, -1.0]) + 1e6, 2.5
    n = 1_500 if noise.publishable else 20_000
    draws = np.array([noise.select(scores, scale) for _ in range(n)])
    assert fit(draws, np.arange(5), scores / scale) > RISK
    # The usual slip is a factor of two.
    assert fit(draws, np.arange(5), scores / (2 * scale)) < RISK
    assert fit(draws, np.arange(5), scores / (scale / 2)) < RISK


@pytest.mark.parametrize("kind", ["laplace", "gaussian"])
@pytest.mark.parametrize("shape", [(), (0,), (2, 0), (2, 1, 3)])
def test_any_shape_is_kept_and_the_input_is_left_alone(noise, kind, shape):
    counts = np.full(shape, 7)
    assert np.shape(getattr(noise, kind)(counts, 50.0)) == shape
    assert (counts == 7).all()


def test_threads_give_every_cell_noise_of_its_own():
    counts = np.arange(3 * 2**17 + 5)
    draws = SecureNoise(cores=3).gaussian(counts, 1e13) - counts
    assert len(np.unique(draws)) > len(draws) - 5
    assert np.abs(draws[-5:]).min() > 100 and draws.std() == pytest.approx(1e13, rel=0.01)
