"""The errors that users see."""


class DepthCompletionError(Exception):
    """Something the user can put right; the message names the cause."""


class InputError(DepthCompletionError, ValueError):
    """An array, message, file or setting that cannot be used."""


class ModelError(DepthCompletionError):
    """Weights that are missing or damaged, or a device that cannot run them."""
