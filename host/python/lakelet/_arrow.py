"""Arrow's interfaces, and rows on their way to other libraries."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol

from lakelet import _native
from lakelet._settings import decode
from lakelet.contract import ReadReport

if TYPE_CHECKING:
    import pandas
    import pyarrow


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


class ArrowSchema(Protocol):
    def __arrow_c_schema__(self) -> object: ...


def columns_of(schema: str | ArrowSchema) -> str | _native.Schema:
    return schema if isinstance(schema, str) else _native.Schema(schema.__arrow_c_schema__())


class Scan:
    """Rows as an Arrow stream, which pyarrow, Polars, DuckDB and `Table.write` take as it is.

    Each use reads the table anew.
    """

    def __init__(self, open_reader: Callable[[], _native.Reader]) -> None:
        self._open = open_reader
        self._unused = [open_reader()]
        self._schema = self._unused[0].schema()
        self._progress = self._unused[0].progress()

    def _reader(self) -> _native.Reader:
        reader = self._unused.pop() if self._unused else self._open()
        self._progress = reader.progress()
        return reader

    def report(self) -> ReadReport:
        """How much the latest use has read and skipped so far."""
        return decode(ReadReport, self._progress.report())

    def __arrow_c_schema__(self) -> object:
        return self._schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._reader().export()

    def to_reader(self) -> "pyarrow.RecordBatchReader":
        """Batch by batch, with lakelet's own exceptions."""
        import pyarrow

        reader = self._reader()
        schema = pyarrow.schema(reader.schema())
        return pyarrow.RecordBatchReader.from_batches(schema, map(pyarrow.record_batch, reader))

    def to_pyarrow_table(self) -> "pyarrow.Table":
        return self.to_reader().read_all()

    def to_pandas(self) -> "pandas.DataFrame":
        """Integers stay integers: a column of them that has nulls gets a type such as `Int64`."""
        from lakelet._pandas import frame_of

        return frame_of(self.to_pyarrow_table())
