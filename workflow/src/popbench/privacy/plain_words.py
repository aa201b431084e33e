"""A guarantee for a reader who does not know differential privacy."""

import math

from popbench.privacy.guarantee import Guarantee


def in_plain_words(guarantee: Guarantee) -> list[tuple[str, str]]:
    """Headings and their paragraphs, in reading order. A heading may come several times."""
    obstacles = guarantee.not_for_publication_because
    rows = [("Not for publication", _without_label(reason)) for reason in obstacles]
    if guarantee.holds:
        rows += [
            (
                "How people are protected",
                "Random noise was added on purpose, by a method called differential privacy. "
                "The counts are therefore estimates. A small count may be mostly noise, and a "
                "count of 0 or 1 does not show that nobody, or one person, is there.",
            ),
            ("How strong the protection is", _strength(guarantee)),
            ("Formal statement", guarantee.statement),
            (
                "Further releases",
                "Anything worked out from this release alone is protected just as well. "
                "Each new release from the same people weakens the protection further.",
            ),
        ]
    notes = [note for note in guarantee.unprotected if note not in obstacles]
    return rows + [("What is not covered", note) for note in notes]


def best_guess(epsilon: float, delta: float, rho: float) -> float:
    """An upper bound on the chance of telling two equally likely neighbours apart.

    That chance is (1 + total variation) / 2. The first bound on the variation follows from
    (ε, δ); the others, Pinsker's and Bretagnolle and Huber's, from KL divergence ≤ ρ.
    """
    from_epsilon = delta + (1 - delta) * math.tanh(epsilon / 2)
    return (1 + min(from_epsilon, math.sqrt(rho / 2), math.sqrt(-math.expm1(-rho)))) / 2


def _strength(guarantee: Guarantee) -> str:
    unit, totals = guarantee.unit, guarantee.exact_totals
    held = totals or guarantee
    assert held.epsilon is not None and held.delta is not None and held.rho is not None
    percent = math.ceil(100 * best_guess(held.epsilon, held.delta, held.rho))
    opening, question = "", f"whether that {unit} is in the data"
    if totals:
        opening = f"These figures are exact and not protected: {' and '.join(totals.disclosed)}. "
        question = f"which of two descriptions of that {unit} is true, where both fit those figures"
    outcome = f"With this release they can be right at most {percent} times in 100."
    if percent >= 100:
        outcome = "The noise is so slight that with this release they may be right every time."
    return (
        f"{opening}Suppose that someone knows all the data except for one {unit}, and must guess "
        f"{question}. At even odds they would be right 50 times in 100. {outcome}"
    )


def _without_label(reason: str) -> str:
    text = reason.removeprefix("Not for publication: ")
    return text[:1].upper() + text[1:]
