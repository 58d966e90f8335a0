"""The respondents one by one, kept where frequency tables are not enough."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from .._base.types import Floats, Ints, Label
from .._model.layout import Layout, Part
from .sampling import Sampling


class Records(NamedTuple):
    answers: Floats
    """In the double design it has a column for each question, with NaN where there is none."""
    group: Ints
    """−1 for those who are in the sample but in no group, such as those only asked directly."""
    population: Ints
    """Each respondent's population; −1 in a shared control group that did not say."""
    direct: Mapping[Label, Floats]
    """By item, or under None, a direct question's 0 or 1; NaN where it was not answered."""
    sampling: Sampling

    def of_part(self, whole: Layout, part: Part) -> "Records":
        """Everyone stays in the sample, so that the design and the direct question are whole."""
        place = np.full(len(whole.groups) + 1, -1)
        place[[whole.cells[cell].group for cell in part.cells]] = range(len(part.cells))
        answers = self.answers if part.column is None else self.answers[:, part.column]
        group = np.where(np.isnan(answers), -1, place[self.group])
        direct: dict[Label, Floats] = {}
        if part.item in self.direct:
            direct[None] = self.direct[part.item]
        return self._replace(
            answers=np.where(group < 0, np.nan, answers), group=group, direct=direct
        )


def positions(codes: Ints, count: int) -> list[Ints]:
    """The rows that have each of the codes from 0 to `count` − 1. A code of −1 is passed over."""
    order = np.argsort(codes.astype(np.int16), kind="stable")
    return np.split(order, np.cumsum(np.bincount(codes + 1, minlength=count + 1))[:-1])[1:]
