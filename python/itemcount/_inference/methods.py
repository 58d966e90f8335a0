"""A test whose options are checked."""

from typing import NamedTuple, Self

from .._checks import proportion
from .._errors import InputError
from .._model.design import Design, as_design
from .._model.layout import Pair
from .._types import Alternative, Label
from .compare import two_of
from .estimate import SIDES, side_of


class Test(NamedTuple):
    """A test whose options are checked."""

    method: str
    pair: Pair
    alpha: float
    side: int
    far_tail: bool = True

    @classmethod
    def of(
        cls,
        design: Design,
        method: str,
        alpha: float,
        alternative: Alternative,
        population: Label,
        baseline: Label,
    ) -> Self:
        layout, side = as_design(design)._layout, side_of(alternative)
        if method == "homogeneity" and (side or population is not None or baseline is not None):
            raise InputError("the test of homogeneity takes no alternative, population or baseline")
        if method in ("homogeneity", "restricted"):
            two_of(layout)
        alpha = proportion("alpha", alpha, ends=False)
        return cls(method, layout.pair(population, baseline), alpha, side)

    @property
    def alternative(self) -> str:
        return next(name for name, side in SIDES.items() if side == self.side)
