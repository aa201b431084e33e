"""The exact sampler, fed seeded bytes, against closed forms."""

from fractions import Fraction

import numpy as np
import pytest
from scipy import stats
from scipy.special import softmax

from popbench.errors import PopbenchError
from popbench.privacy.noise import ExactSampler, _as_fraction, _edges

RISK = 1e-4


def seeded():
    return ExactSampler(np.random.default_rng(0).bytes)


@pytest.mark.parametrize("bound", [1, 2, 3, 7, 255, 256])
def test_over_all_words_each_integer_comes_equally_often(bound):
    asked = []

    def every_word_then_zeros(size):
        asked.append(size // 2)
        return np.arange(2**16, dtype=np.uint16).tobytes() if len(asked) == 1 else bytes(size)

    times = np.bincount(ExactSampler(every_word_then_zeros).uniform(2**16, bound))
    times[0] -= asked[1]
    assert len(times) == bound and len(set(times)) == 1


@pytest.mark.parametrize(("a", "b", "divisor"), [(0, 7, 1), (7, 7, 1), (3, 7, 1), (5, 4, 2)])
def test_a_coin_has_its_chance(a, b, divisor):
    n = 300_000
    coins = seeded().exp_coins(n, (np.full(n, a), 7), (np.full(n, b), 7), divisor=divisor)
    assert stats.binomtest(int(coins.sum()), n, np.exp(-a * b / 49 / divisor)).pvalue > RISK


@pytest.mark.parametrize("scale", [0.27, 1.0, 2.7])
@pytest.mark.parametrize(("kind", "calls"), [("laplace", 1), ("gaussian", 1), ("gaussian", 60)])
def test_every_value_has_its_chance_out_to_the_tails(kind, calls, scale):
    """Gaussian noise is drawn in one way for large calls, and in another for small ones."""
    n, z = 600_000, np.arange(-200, 201)
    chances = softmax(-np.abs(z) / scale if kind == "laplace" else -(z**2) / (2 * scale**2))
    edge = z[chances * n > 5].max()
    draw = getattr(seeded(), kind)
    seen = np.bincount(
        np.concatenate([draw(n // calls, scale) for _ in range(calls)]).clip(-edge, edge) + edge
    )
    assert stats.chisquare(seen, n * np.bincount(z.clip(-edge, edge) + edge, chances)).pvalue > RISK


@pytest.mark.parametrize("scale", [123_456_789.123, 1e15])
@pytest.mark.parametrize(("kind", "limit"), [("laplace", "laplace"), ("gaussian", "norm")])
def test_a_large_scale_has_the_right_shape_and_leaves_no_pattern_in_the_last_bits(
    kind, limit, scale
):
    draws = getattr(seeded(), kind)(200_000, scale)
    assert stats.kstest(draws / scale, limit).pvalue > RISK
    assert stats.kstest(draws / scale / 1.04, limit).pvalue < RISK
    assert stats.chisquare(np.bincount(draws % 64)).pvalue > RISK


@pytest.mark.parametrize("scale", [1e-30, 1e-5, 2**-10, 0.1, 3.0, 1e8 / 3, 1e15])
def test_the_scale_is_never_rounded_down_and_fits_64_bits(scale):
    top, bottom = _as_fraction(scale)
    excess = Fraction(top, bottom) - Fraction(scale)
    assert excess == 0 if scale >= 2**-10 else 0 <= excess < 2**-62
    assert top < 2**53 and bottom <= 2**62
    assert scale > 0.01 or not seeded().gaussian(1000, scale).any()


@pytest.mark.parametrize("scale", [0, -1, np.nan, np.inf, 2.0**53])
def test_a_scale_out_of_range_is_refused(scale):
    with pytest.raises(PopbenchError, match="noise scale"):
        seeded().gaussian(1, scale)


@pytest.mark.parametrize("sigma", [0.27, 2.7, 150.0])
def test_the_edges_of_the_inversion_are_the_distribution_function(sigma):
    edges = _edges(48, *_as_fraction(sigma))
    z = (np.arange(len(edges)) + 1) // 2
    assert edges / 2**48 == pytest.approx(softmax(-(z**2) / (2 * sigma**2)).cumsum(), abs=1e-12)


@pytest.mark.parametrize(("step", "value"), [(-2, 1), (2, -1)])
def test_bits_are_read_until_they_settle_a_draw_beside_an_edge(step, value):
    """The first 112 bits of every draw lie just to one side of the edge between 1 and −1."""
    n, number = 20_000, int(_edges(112, 2, 1)[1]) + step
    words = [number >> 96, *((number >> shift) % 2**32 for shift in (64, 32, 0))]
    parts = [np.full(n, word, np.uint32 if i else np.uint16) for i, word in enumerate(words)]
    draws = ExactSampler(lambda size: parts.pop(0).tobytes()).gaussian(n, 2.0)
    assert not parts and set(draws) == {value}
