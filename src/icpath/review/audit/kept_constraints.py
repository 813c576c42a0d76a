"""The verdict on whether a model keeps its constraints."""

from collections.abc import Iterator

from icpath.review.verdicts.checks import Case, Check


def constraint_checks(kept: list[tuple[str, bool | None]]) -> Iterator[Check]:
    cases = [
        Case(subject=name, measure="", value=not holds, upper=0, fault=f"Broken: {name}", advice="Refit.", topic=name)
        for name, holds in kept
        if holds is not None
    ]
    if cases:
        yield Check("declared constraints hold", cases, "constraint")
    yield from (Check.skipped(name, "Pass it in constraints.") for name, holds in kept if holds is None)
