"""Values that are computed when first needed, and are left out of pickles."""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any


class Cached:
    """Leaves cached properties out of a pickle, since the core's objects cannot be pickled."""

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: value
            for name, value in vars(self).items()
            if not isinstance(getattr(type(self), name, None), cached_property)
        }


class Memo(Cached):
    """Remembers slow computations that several results need."""

    @cached_property
    def _remembered(self) -> dict[Hashable, Any]:
        return {}

    def once[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        if key not in self._remembered:
            self._remembered[key] = compute()
        value: T = self._remembered[key]
        return value
