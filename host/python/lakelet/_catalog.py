"""Databases, and the names of tables."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from lakelet import _native
from lakelet._settings import Location, encode
from lakelet.errors import AlreadyExistsError, NotFoundError


def anchored(location: Location) -> str:
    """A path stays the same place after a `chdir`, and in another process."""
    text = os.fsdecode(location)
    is_path = isinstance(location, os.PathLike) or not ("://" in text or text.startswith("file:/"))
    return str(Path(text).expanduser().absolute()) if text and is_path else text


class Catalog:
    """A warehouse's path or URL, a REST server (`https://`) or a Hive metastore (`thrift://`).

    `options` have Paimon's names, such as `warehouse` and `token`. It pickles, with its
    credentials. `Table("shop.orders", catalog=catalog)` opens one of its tables.
    """

    def __init__(
        self,
        address: Location = "",
        options: Mapping[str, object] | None = None,
        *,
        storage_options: Mapping[str, object] | None = None,
    ) -> None:
        address, own = anchored(address), dict(options or {})
        if address:
            is_server = address.lower().startswith(("http://", "https://", "thrift://"))
            own["uri" if is_server else "warehouse"] = address
        self._settings = {"catalog": own, "storage": dict(storage_options or {})}
        self._connect()

    def _connect(self) -> _native.Catalog:
        return _native.Catalog(encode(self._settings))

    def databases(self) -> list[str]:
        return self._connect().databases()

    def create_database(self, name: str, *, if_not_exists: bool = False) -> None:
        with suppress(*([AlreadyExistsError] if if_not_exists else [])):
            self._connect().create_database(name)

    def drop_database(self, name: str, *, cascade: bool = False, if_exists: bool = False) -> None:
        """One that has tables is refused, unless `cascade` drops them too."""
        with suppress(*([NotFoundError] if if_exists else [])):
            self._connect().drop_database(name, cascade)

    def tables(self, database: str) -> list[str]:
        return self._connect().tables(database)

    def rename_table(self, name: str, new_name: str) -> None:
        """Gives `database.table` another such name."""
        self._connect().rename_table(name, new_name)

    def drop_table(self, name: str, *, if_exists: bool = False) -> None:
        """Drops `database.table` and deletes its files, unless it is an external table."""
        with suppress(*([NotFoundError] if if_exists else [])):
            self._connect().drop_table(name)
