"""A made-up table of sales that is mostly text, of any size, with faults planted at the same rate."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

ROWS_PER_KEY, ROWS_PER_FILE = 20, 1_000_000
SHARE = 0.0001  # of each fault


def _words(count, length, random):
    letters = random.choice(np.frombuffer(b"abcdefghiklmnoprstuvw", np.uint8), (count, length))
    return pc.utf8_capitalize(pa.array(letters.view(f"S{length}").ravel()).cast(pa.string()))


def _codes(prefix, numbers, digits):
    return pc.binary_join_element_wise(
        prefix, pc.utf8_lpad(pa.array(numbers).cast(pa.string()), digits, "0"), ""
    )


# Each breaks one column.
FAULTS = {
    "lost prefix": ("order_id", lambda cells: pc.utf8_slice_codeunits(cells, 4)),
    "placeholder": ("email", lambda cells: pa.repeat("N/A", len(cells))),
    "wrong encoding": ("email", lambda cells: pc.utf8_replace_slice(cells, 2, 3, "Ã©")),
    "typo": ("town", lambda cells: pc.utf8_replace_slice(cells, 3, 4, "")),
    "another name": ("product", lambda cells: cells.take(np.roll(np.arange(len(cells)), 1))),
    "another price": ("price", lambda cells: pc.add(cells, 1.0)),
    "impossible date": ("sold", lambda cells: pc.utf8_replace_slice(cells, 3, 5, "99")),
}


def write(folder: Path, rows: int, keys: int | None = None) -> None:
    """The column `fault` names what was planted in a row."""
    fixed, keys = np.random.default_rng(0), keys or rows // ROWS_PER_KEY
    names, prices = _words(keys, 12, fixed), fixed.lognormal(3, 0.5, keys).round(2)
    towns, people = _words(5_000, 9, fixed), pc.utf8_lower(_words(20_000, 7, fixed))
    days = pc.strftime(pa.array(np.datetime64("2024-01-01", "s") + 86_400 * np.arange(700)), "%d/%m/%Y")
    folder.mkdir(parents=True)
    for start in range(0, rows, ROWS_PER_FILE):
        size, random = min(ROWS_PER_FILE, rows - start), np.random.default_rng([1, start])
        key, person = random.integers(keys, size=size), random.integers(len(people), size=(2, size))
        columns = {
            "order_id": _codes("ORD-", start + np.arange(size), 9),
            "sku": _codes("P", key, 7),
            "product": names.take(key),
            "price": pa.array(prices[key]),
            "quantity": pa.array(1 + random.poisson(3, size)),
            "town": towns.take((len(towns) * random.random(size) ** 2).astype(int)),
            "email": pc.binary_join_element_wise(
                people.take(person[0]), ".", people.take(person[1]), "@example.org", ""
            ),
            "channel": pa.array(["web", "shop", "phone"]).take(random.integers(3, size=size)),
            "sold": days.take(random.integers(len(days), size=size)),
        }
        fault = (random.random(size) / SHARE).astype(int)
        for number, (name, broken) in enumerate(FAULTS.values()):
            chosen = pa.array(fault == number)
            columns[name] = pc.replace_with_mask(columns[name], chosen, broken(columns[name].filter(chosen)))
        columns["fault"] = pa.array(list(FAULTS)).take(pa.array(fault, mask=fault >= len(FAULTS)))
        pq.write_table(
            pa.table(columns), folder / f"part-{start:010d}.parquet", row_group_size=ROWS_PER_FILE // 2
        )
