"""The package's error and warning."""


class InputError(ValueError):
    """An argument or a data set cannot be used. The message names the cause and the way out."""


class ModelWarning(UserWarning):
    """A result was computed, but the data contradict something that it assumes."""
