"""Objects of the core are built when first needed, and never pickled."""

from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, TypeVar

T = TypeVar("T")


class Cached:
    """Leaves the values of cached properties out of a pickle."""

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: value
            for name, value in vars(self).items()
            if not isinstance(getattr(type(self), name, None), cached_property)
        }

    @cached_property
    def _found(self) -> dict[Hashable, Any]:
        return {}

    def _once(self, key: Hashable, find: Callable[[], T]) -> T:
        """For what is slow to find, and is wanted by several results."""
        if key not in self._found:
            self._found[key] = find()
        found: T = self._found[key]
        return found
