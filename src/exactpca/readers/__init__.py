"""Files, turned into batches of numbers. Each format's library loads when it is first needed."""

from exactpca.readers.opening import open_table
from exactpca.readers.table import BATCH_BYTES, Batch, ReadOptions, Table

__all__ = ["BATCH_BYTES", "Batch", "ReadOptions", "Table", "open_table"]
