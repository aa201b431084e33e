"""What follows from a schema's `households`: derived codes, implied rules and validity."""

import itertools
from collections.abc import Iterator

import numpy as np

from popbench.data.population import Population
from popbench.data.rules import rules_of
from popbench.data.schema import Derived, Households, Query, Rule, Schema


def meets(schema: Schema, codes: np.ndarray, query: Query | None) -> np.ndarray:
    """Which of the (features, people) codes satisfy a query. Nobody satisfies None."""
    met = np.full(codes.shape[1], query is not None)
    for feature, values in query or ():
        holds = np.zeros(schema.sizes[feature], dtype=bool)
        holds[list(values)] = True
        met &= holds[codes[feature]]
    return met


def both(*queries: Query) -> Query:
    """The conjunction. A feature is left with no codes where the queries contradict each other."""
    allowed: dict[int, set[int]] = {}
    for feature, codes in itertools.chain(*queries):
        allowed[feature] = allowed.get(feature, set(codes)) & set(codes)
    return tuple((feature, tuple(sorted(allowed[feature]))) for feature in sorted(allowed))


def implies(query: Query, other: Query) -> bool:
    return both(query, other) == both(query)


def negations(schema: Schema, query: Query) -> Iterator[Query]:
    """Whoever fails the query satisfies one of these."""
    for feature, codes in query:
        yield ((feature, tuple(sorted(set(range(schema.sizes[feature])) - set(codes)))),)


def inside(schema: Schema) -> Query:
    """Met by everyone who lives in a household."""
    outside = schema.households.outside if schema.households else None
    return next(negations(schema, outside or ()), ())


def is_only_outside(schema: Schema, feature: int, code: int) -> bool:
    """Whether this is a blank that means "not in a household" and nothing else."""
    blank = (feature, (code,))
    if schema.households is None or blank not in schema.households.blanks:
        return False
    return not rules_of(schema).allows(both(schema.households.head, (blank,)))


def without_head(schema: Schema, query: Query) -> Query:
    """A query of households as a user would put it, less what only makes it count households."""
    assert schema.households is not None
    return tuple(
        (f, codes)
        for f, codes in query
        if (f, codes) not in schema.households.head
        and not all(is_only_outside(schema, f, c) for c in range(schema.sizes[f]) if c not in codes)
    )


def heads_of(schema: Schema, codes: np.ndarray, household: np.ndarray) -> np.ndarray:
    """For each person, the position of their household's first head, or else first member."""
    assert schema.households is not None
    home = np.unique(household, return_inverse=True)[1]
    order = np.argsort(~meets(schema, codes, schema.households.head), kind="stable")
    return order[np.unique(home[order], return_index=True)[1]][home]


def derive(schema: Schema, codes: np.ndarray, household: np.ndarray) -> np.ndarray:
    """(features, people) codes whose derived rows are worked out again from the others.

    People outside households also get their blanks.
    """
    if (households := schema.households) is None:
        return codes
    codes, head = codes.copy(), heads_of(schema, codes, household)
    for derived in households.derived:
        if derived.members is None:
            codes[derived.feature] = codes[derived.of_head, head]
        else:
            members = np.bincount(head[meets(schema, codes, derived.members)], minlength=len(head))
            codes[derived.feature] = derived.code_of(members[head])
    outside = meets(schema, codes, households.outside)
    for feature, (blank,) in households.blanks:
        codes[feature, outside] = blank
    return codes


def household_faults(population: Population) -> dict[str, np.ndarray]:
    """For each way to be invalid, which households are. They are in the order of their numbers."""
    schema, codes, households = population.schema, population.codes, population.schema.households
    assert households is not None
    numbers = np.arange(len(population)) if population.household is None else population.household
    _, first, home, sizes = np.unique(numbers, True, True, True)

    def count(members: np.ndarray) -> np.ndarray:
        return np.bincount(home[members], minlength=len(sizes))

    derived = [each.feature for each in households.derived]
    shared = [f for f, feature in enumerate(schema.features) if feature.per_household]
    shared = [f for f in shared if f not in derived]
    heads = count(meets(schema, codes, households.head))
    outside = count(meets(schema, codes, households.outside))
    stale = derive(schema, codes, home)[derived] != codes[derived]
    return {
        "no head": (heads == 0) & (outside < sizes),
        "several heads": heads > 1,
        "too large": sizes > schema.max_household_size,
        "shared with group quarters": (outside > 0) & (sizes > 1),
        "two regions": count(population.region != population.region[first][home]) > 0,
        "members differ": count((codes[shared] != codes[shared][:, first[home]]).any(axis=0)) > 0,
        "wrong derived feature": count(stale.any(axis=0)) > 0,
        "broken rule": count(rules_of(schema).first_broken(codes) >= 0) > 0,
    }


def invalid_households(population: Population) -> np.ndarray:
    """Whether each household has any of `household_faults`. Someone outside counts as one."""
    return np.logical_or.reduce(list(household_faults(population).values()))


def implied_rules(schema: Schema, only_outside: Query) -> tuple[Rule, ...]:
    """What the definitions rule out for one person, given the schema's own rules.

    `only_outside` holds those of the blanks that no member of a household can have.
    """
    households = schema.households
    assert households is not None
    within = [*_on_heads(schema, households), *_on_counts(schema, households)]
    stated = [rule.query for rule in schema.impossible]
    within += _through_head(households, schema, [*stated, *within])
    within += [(blank,) for blank in only_outside]
    queries = [both(query, inside(schema)) for query in within]
    if households.outside:
        marks = [((f, (1,)),) for f, feature in enumerate(schema.features) if feature.hidden]
        others = [*negations(schema, households.blanks), *marks]
        queries += [both(households.outside, query) for query in others]
    new = dict.fromkeys(schema.plainest(q) for q in queries if all(codes for _, codes in q))
    text = "that follows from `household`"
    return tuple(Rule(text, query, implied=True) for query in new if query not in stated)


def _on_heads(schema: Schema, households: Households) -> Iterator[Query]:
    """A head's own code is the household's. Two codes differ if one of their bits does."""
    for derived in households.derived:
        if derived.of_head is None:
            continue
        own, copied = (range(schema.sizes[f]) for f in (derived.of_head, derived.feature))
        for bit, value in itertools.product(range(copied[-1].bit_length()), (0, 1)):
            yield both(
                households.head,
                ((derived.of_head, tuple(c for c in own if c >> bit & 1 == value)),),
                ((derived.feature, tuple(c for c in copied if c >> bit & 1 != value)),),
            )


def _on_counts(schema: Schema, households: Households) -> Iterator[Query]:
    def between(derived: Derived, least: int, most: int) -> Query:
        counts = range(max(least, derived.least), most + 1)
        return ((derived.feature, tuple(n - derived.least for n in counts)),)

    counts = [(d, d.members) for d in households.derived if d.members is not None]
    for derived, members in counts:
        yield both(members, between(derived, 0, 0))
        if implies(households.head, members):
            yield between(derived, 0, 0)
            # Where the head is the only such member, nobody else is one.
            for other in negations(schema, households.head) if derived.at_most > 1 else ():
                yield both(members, other, between(derived, 1, 1))
    for (part, some), (whole, all_) in itertools.permutations(counts, 2):
        # A count is at most that of a wider group, and less if this person is only in the wider.
        for n in range(min(whole.at_most, part.at_most + 1)) if implies(some, all_) else ():
            yield both(between(whole, n, n), between(part, n + 1, part.at_most))
            for other in negations(schema, some):
                yield both(all_, other, between(whole, n, n), between(part, n, part.at_most))


def _through_head(households: Households, schema: Schema, rules: list[Query]) -> Iterator[Query]:
    """What no head can be, no member's head can be."""
    copy_of = {derived.of_head: derived.feature for derived in households.derived}
    for rule in rules:
        open_ = [(f, codes) for f, codes in rule if not implies(households.head, ((f, codes),))]
        if all(f in copy_of or schema.features[f].per_household for f, _ in open_):
            yield both(*(((copy_of.get(f, f), codes),) for f, codes in open_))
