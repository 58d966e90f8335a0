"""Where a question's answers end: at the length of a list, or at a form's "5 or more"."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from .. import _core
from .._base.checks import whole
from .._base.errors import InputError
from .._base.labels import for_each, is_sequence
from .._base.types import Label


class Limits(NamedTuple):
    list_length: int | None = None
    """The neutral items."""
    top_code: int | None = None
    """The answer that stands for itself or more."""

    @classmethod
    def of(cls, list_length: object, top_code: object) -> "Limits":
        length = (
            None
            if list_length is None
            else whole("list_length", list_length, 1, _core.MAX_LIST_LENGTH)
        )
        cap = None if top_code is None else whole("top_code", top_code, 1, _core.MAX_TOP_CODE)
        # Nobody can pass a cap that lies beyond the list.
        return cls(length, None if length and cap and cap > length else cap)

    def largest(self, *, treated: bool) -> int | None:
        if self.top_code is not None or self.list_length is None:
            return self.top_code
        return self.list_length + treated


def by_population(populations: Sequence[Label], list_length: Any, top_code: Any) -> list[Limits]:
    each = (
        for_each("list_length", list_length, populations),
        for_each("top_code", top_code, populations),
    )
    return list(map(Limits.of, *each))


def by_question(populations: Sequence[Label], list_length: Any, top_code: Any) -> list[Limits]:
    """For the double design, in which a pair of values is one for each question."""

    def of_question(name: str, given: Any, question: int) -> Any:
        if isinstance(given, Mapping):
            return {label: of_question(name, own, question) for label, own in given.items()}
        if is_sequence(given) and len(given) != 2:
            raise InputError(
                f"in the double design {name} is one value, a pair for the two questions, or a "
                "dict of those by population"
            )
        return given[question] if is_sequence(given) else given

    return [
        limits
        for question in (0, 1)
        for limits in by_population(
            populations,
            of_question("list_length", list_length, question),
            of_question("top_code", top_code, question),
        )
    ]
