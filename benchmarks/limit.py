"""What no scan can beat: PyArrow reads the table twice and writes it once, on two cores."""

from concurrent.futures import ThreadPoolExecutor
from os.path import getsize

import pyarrow as pa
import pyarrow.dataset as ds


def two_reads_and_a_write(path: str, output: str | None) -> None:
    """`path` ends in its format. With no `output`, nothing is written."""
    threads = pa.cpu_count()
    pa.set_cpu_count(2)
    table = ds.dataset(path, format=path.rpartition(".")[2])
    # Types are read from one file, and the first may hold only a header.
    table = ds.dataset(sorted(table.files, key=getsize, reverse=True), format=table.format)
    for _ in range(1 if output else 2):
        for _ in table.to_batches():
            pass
    if output:
        repeating = [field.name for field in table.schema if not pa.types.is_floating(field.type)]
        options = ds.ParquetFileFormat().make_write_options(use_dictionary=repeating)
        # One file has one writer, so each half of the input goes to its own.
        halves = [ds.dataset(table.files[first::2], table.schema, table.format) for first in (0, 1)]
        with ThreadPoolExecutor(2) as pool:
            writes = [
                pool.submit(
                    ds.write_dataset, half, f"{output}/{number}", format="parquet", file_options=options
                )
                for number, half in enumerate(halves)
            ]
        for write in writes:
            write.result()
    pa.set_cpu_count(threads)
