"""Plan, simulate and analyse list experiments, also known as the item count technique."""

import lazy_loader

# The names are those of `__init__.pyi`. Each one's module is imported when it is first used, so
# that the command line starts at once.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
