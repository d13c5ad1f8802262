"""One reader for recorded files: vendors' exports, spreadsheets, tidy CSV and plain tables."""

from gateway.sources.files.options import FileOptions
from gateway.sources.files.recording import Recording
from gateway.sources.files.table import Table, read_table

__all__ = ["FileOptions", "Recording", "Table", "read_table"]
