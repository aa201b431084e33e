"""A guarantee for a reader who does not know differential privacy."""

import math

from popbench.privacy.guarantee import Guarantee, replacement_epsilon

_UNLUCKY = 0.01  # the chance with which a release may say more about someone than is stated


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
            *_strength(guarantee),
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


def most_certainty(epsilon: float, delta: float, rho: float, chance: float = _UNLUCKY) -> float:
    """A belief in the true neighbour, from even odds, that is passed with at most `chance`.

    The log odds move by the privacy loss Z. Under ρ-zCDP, P(Z > ρ + t) ≤ exp(−t²/4ρ) (Bun and
    Steinke, 2016). Under pure ε, Z is never above ε.
    """
    loss = rho + 2 * math.sqrt(-rho * math.log(chance))
    return 1 / (1 + math.exp(-(loss if delta else min(loss, epsilon))))


def _strength(guarantee: Guarantee) -> list[tuple[str, str]]:
    unit, totals = guarantee.unit, guarantee.exact_totals
    epsilon, delta, rho = guarantee.epsilon, guarantee.delta, guarantee.rho
    assert epsilon is not None and delta is not None and rho is not None
    wider = guarantee.replacement_factor * rho
    held, replaced = (
        (epsilon, delta, rho),
        (replacement_epsilon(epsilon, delta, wider), delta, wider),
    )
    opening, question = "", f"whether that {unit} is in the data"
    answers = (
        f"That figure is about being in the data. Someone who knows that the {unit} is there, and "
        f"must choose between two sets of answers, has an easier task. {_outcome(*replaced)}"
    )
    if totals:
        held = replaced
        opening = f"These figures are exact and not protected: {' and '.join(totals.disclosed)}. "
        question = f"which of two descriptions of that {unit} is true, where both fit those figures"
        answers = (
            f"That figure is about the {unit}'s answers. Being in the data is not protected from "
            "someone who knows everyone else, since the exact figures show it."
        )
    strength = (
        f"{opening}Suppose that someone knows all the data except for one {unit}, and must guess "
        f"{question}. At even odds they would be right 50 times in 100. {_outcome(*held)}"
    )
    certainty = math.ceil(100 * most_certainty(*held))
    unlucky = (
        f"For any one {unit}, the chance is at most 1 in 100 that the guesser ends up more "
        f"than {certainty}% sure of the truth about {question}."
        if certainty < 100
        else "With noise this slight, the guesser may be all but certain about an unlucky few, or "
        "about many."
    )
    return [
        ("How strong the protection is", strength),
        ("What their answers were", answers),
        ("The unlucky few", f"Those are averages over the ways the noise can fall. {unlucky}"),
    ]


def _outcome(epsilon: float, delta: float, rho: float) -> str:
    if (percent := math.ceil(100 * best_guess(epsilon, delta, rho))) >= 100:
        return "The noise is so slight that with this release they may be right every time."
    return f"With this release they can be right at most {percent} times in 100."


def _without_label(reason: str) -> str:
    text = reason.removeprefix("Not for publication: ")
    return text[:1].upper() + text[1:]
