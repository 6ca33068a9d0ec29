"""What the app turns down, apart from films and weights, and how it explains any failure."""

import errno
import logging
import traceback

from covid_models.errors import DataError, UnusableWeights, is_out_of_memory

log = logging.getLogger(__name__)


class UnusableRequest(ValueError):
    """The message is shown to whoever asked. `status` is its HTTP status."""

    def __init__(self, message: str, status: int = 400) -> None:
        super().__init__(message)
        self.status = status


def explained(error: Exception) -> tuple[str, int]:
    """What to tell a visitor, and its HTTP status."""
    if isinstance(error, UnusableRequest | DataError):
        return str(error), getattr(error, "status", 400)
    if isinstance(error, UnusableWeights):
        return str(error), 424
    if is_out_of_memory(error):
        return "The server has too little free memory for this.", 507
    if isinstance(error, OSError) and error.errno == errno.ENOSPC:
        return "The server's disk is full.", 507
    # Where it failed, but not the message: that could quote what a visitor sent.
    log.error("%s\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)))
    return "The server failed on this request.", 500
