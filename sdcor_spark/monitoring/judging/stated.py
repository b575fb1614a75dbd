"""What an owner has stated is not learnt: a single row that breaches it is an alert."""

from sdcor_spark.monitoring.judging.rules import Rules
from sdcor_spark.monitoring.measuring import measures as m
from sdcor_spark.monitoring.measuring.measures import Band, Measure, Period

NO_BREACH = Band(0, 0, 0)


def with_stated(
    causes: dict[Measure, list[Measure]], period: Period, rules: Rules
) -> dict[Measure, list[Measure]]:
    """No other cause explains a breach away. A doubled key explains the estimate of the same."""
    stated: dict[Measure, list[Measure]] = {each: [] for each in period.breaching()}
    if period.unchecked:
        stated[Measure(m.UNCHECKED)] = []
    estimate, others = Measure(m.KEYS, rules.key), dict(causes)
    for cause, effects in stated.items():
        if cause.kind == m.DUPLICATE and estimate in others:
            effects += [estimate, *others.pop(estimate)]
    return stated | others
