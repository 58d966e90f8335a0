"""One test of what a method assumes, with its verdict in plain words."""

from collections.abc import Callable
from typing import NamedTuple

from .._base.labels import display_name
from .._base.types import Label
from .._output.report import Misfit
from .._output.table import cell
from .goodness import REJECT_BELOW


class Check(NamedTuple):
    """One diagnostic. It fails at a p-value below 0.01; without a p-value it was not possible."""

    name: str
    population: Label
    pvalue: float | None
    verdict: str
    part: str | None = None
    """The question or the item that it concerns, where there are several."""

    @property
    def passed(self) -> bool:
        return self.pvalue is None or self.pvalue >= REJECT_BELOW

    def __str__(self) -> str:
        return str(self.sentence(display_name))

    def sentence(self, name: Callable[[Label], str]) -> str:
        """The check for a summary, in which `name` gives a population's name."""
        place = "" if self.population is None else f", {name(self.population)}"
        place += "" if self.part is None else f", {self.part}"
        status = (
            "not tested"
            if self.pvalue is None
            else f"{'passed' if self.passed else 'FAILED'}, p = {cell(self.pvalue)}"
        )
        text = f"{self.name.capitalize()}{place} ({status}): {self.verdict}"
        return text if self.passed else Misfit(text)
