"""Objects of the core are built when first needed, and never pickled."""

from functools import cached_property
from typing import Any


class Cached:
    """Leaves the values of cached properties out of a pickle."""

    def __getstate__(self) -> dict[str, Any]:
        return {
            name: value
            for name, value in vars(self).items()
            if not isinstance(getattr(type(self), name, None), cached_property)
        }
