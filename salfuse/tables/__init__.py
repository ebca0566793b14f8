"""Tables as people save them: one reader and one writer for the whole product."""

from salfuse.tables.cells import column_key
from salfuse.tables.read import Table, open_table, read_table
from salfuse.tables.write import write_table

__all__ = ["Table", "column_key", "open_table", "read_table", "write_table"]
