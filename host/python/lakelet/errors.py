"""What can go wrong, sorted by what the caller does next."""


class LakeletError(Exception):
    """Unless it is an `UnknownOutcomeError`, nothing was committed."""

    kind: str = "internal"
    """As the command spells it, such as `invalid-input` or `corrupt`."""
    row: int | None = None
    """The row at fault, counted from 1 over the transaction's rows, or an input file's line."""
    column: str | None = None
    """The column at fault, as a path such as `address.zip`."""
    option: str | None = None
    """The table option at fault."""
    path: str | None = None
    """The input file at fault, or else the table's."""
    setting: str | None = None
    """The setting at fault, or the one that would allow the call, as in `missing-columns`."""


class InvalidInputError(LakeletError, ValueError):
    """Fix the rows, the definition, the settings or the message."""

    kind = "invalid-input"


class UnsupportedError(LakeletError):
    """The table or its location needs a feature that this build lacks."""

    kind = "unsupported"


class NotFoundError(LakeletError, LookupError):
    """The table, database, snapshot or tag does not exist."""

    kind = "not-found"


class AlreadyExistsError(LakeletError):
    """The name is taken, or the table is not what the call says."""

    kind = "already-exists"


class ConflictError(LakeletError):
    """Other work came first. Start again."""

    kind = "conflict"


class UnknownOutcomeError(LakeletError):
    """The commit may have landed. Repeat it with the same user and identifier, or messages."""

    kind = "unknown-outcome"


class StorageError(LakeletError):
    """A store or a catalog failed or refused."""

    kind = "storage"


class LakeletWarning(UserWarning):
    """The call goes on, but something may not be as meant, such as a table's option."""


_CLASSES = {each.kind: each for each in LakeletError.__subclasses__()}


def _of_kind(
    kind: str,
    message: str,
    place: tuple[int | None, str | None, str | None, str | None],
    setting: str | None,
) -> LakeletError:
    error = _CLASSES.get(kind, LakeletError)(message)
    error.kind, error.setting = kind, setting
    error.row, error.column, error.option, error.path = place
    return error
