"""Which measure a trainer minimises: the one it was given, or the one its beta stands for."""

from typing import Any

from kullback.measures import JensenShannon, Measure, resolve


def measure_of_beta(beta: float) -> Measure:
    """TRL puts the two KLs at the ends, where Jensen-Shannon itself is 0."""
    if beta in (0, 1):
        return resolve("reverse_kl" if beta else "kl")
    return JensenShannon(beta)


class TakesMeasure:
    """Adds the keyword `measure` to the TRL trainer that follows it among a class's bases."""

    args: Any

    def __init__(self, *args: Any, measure: str | Measure | None = None, **kwargs: Any) -> None:
        self.measure = None if measure is None else resolve(measure)
        super().__init__(*args, **kwargs)
        self.chosen_measure(self.args.beta)

    def chosen_measure(self, beta: float) -> Measure:
        """Asked at every step, since a callback may change `beta` or `measure`."""
        if self.measure is None:
            return measure_of_beta(beta)
        measure = resolve(self.measure)
        if beta != type(self.args).beta and (other := measure_of_beta(beta).name) != measure.name:
            raise ValueError(
                f"measure is {measure.name}, but beta={beta} asks for {other}; set only one of them"
            )
        return measure
