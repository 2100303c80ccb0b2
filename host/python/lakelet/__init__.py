"""Write Apache Paimon tables without a JVM.

>>> lakelet.write("warehouse/shop.db/orders", frame, primary_key="id")
>>> lakelet.write("warehouse/shop.db/orders", "exports/*.csv")
>>> lakelet.Table("warehouse/shop.db/orders").to_pandas()
"""

from lakelet._arrow import Scan
from lakelet._catalog import Catalog
from lakelet._files import Files, infer_schema
from lakelet._merger import Merger
from lakelet._native import VERSION as __version__
from lakelet._predicates import Filters
from lakelet._settings import Report
from lakelet._sources import ArrowData
from lakelet._table import Table, write
from lakelet._writer import Message, Writer
from lakelet.errors import (
    AlreadyExistsError,
    ConflictError,
    InvalidInputError,
    LakeletError,
    LakeletWarning,
    NotFoundError,
    StorageError,
    UnknownOutcomeError,
    UnsupportedError,
)

__all__ = [
    "AlreadyExistsError",
    "ArrowData",
    "Catalog",
    "ConflictError",
    "Files",
    "Filters",
    "InvalidInputError",
    "LakeletError",
    "LakeletWarning",
    "Merger",
    "Message",
    "NotFoundError",
    "Report",
    "Scan",
    "StorageError",
    "Table",
    "UnknownOutcomeError",
    "UnsupportedError",
    "Writer",
    "__version__",
    "infer_schema",
    "write",
]
