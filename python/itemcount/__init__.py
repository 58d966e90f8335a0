"""Surveys with sensitive questions, by the Poisson and negative binomial item count techniques."""

import lazy_loader

# The names are those of `__init__.pyi`. Each one's module is imported when it is first used, so
# that the command line starts at once.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
