"""Every error that kofn raises, sorted by what the caller can do about it."""


class Error(Exception):
    """The base of all kofn errors. Messages never hold secret material."""


class InputError(Error):
    """The arguments or an input cannot be used; change them."""


class BadShareError(InputError):
    """One share is damaged, forged or unreadable. Recovery skips it while enough others remain."""


class NotFoundError(InputError):
    """No secret or request has that name."""


class NotEnoughError(Error):
    """Too few good shares or reachable holders; bring more."""


class RefusedError(Error):
    """A policy or an identity check said no."""


class ConflictError(RefusedError):
    """The name is taken, or another change to it came first."""


class PendingError(Error):
    """The request is filed, and waits for approvals or a delay. Repeat it with `request`."""

    def __init__(self, message: str, request: str) -> None:
        super().__init__(message)
        self.request = request


class UnavailableError(Error):
    """A node cannot be reached, is overloaded or cannot write; try again later."""


class StorageError(Error):
    """A file could not be read or written."""


class StaleRosterError(UnavailableError):
    """Caller and node hold different rosters. The client exchanges them and tries again."""


class UnreachableError(UnavailableError):
    """A node gave no answer."""
