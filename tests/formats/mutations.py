"""Writes the files that `mutations.rs` asks for, one for each line of JSON that it sends.

Different codes always give different contents, and they differ by as little as their kind allows.
"""

import datetime
import gzip
import json
import sys
import zipfile
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import uproot
from trees import write_tree

NAN = float("nan")
DAYS = [datetime.date(2026, 1, day) for day in (1, 2, 3)]
# For each kind, its type in Arrow and the value of each code.
ARROW = {
    "whole": (pa.int64(), [None, 0, 2**53, 2**53 + 1]),
    "single": (pa.float32(), [NAN, 0.0, -0.0, 1e-45]),
    "double": (pa.float64(), [NAN, 0.1, 0.10000000149011612, 0.10000000000000002]),
    "time": (pa.float64(), [NAN, 0.5, 1700000100.0, 1700000128.0]),
    "word": (pa.string(), [None, "", "#1", "muon"]),
    "list": (pa.list_(pa.int32()), [[], None, [0], [0, 0]]),
    "nested": (pa.list_(pa.list_(pa.int32())), [[], [[]], [[1], [2]], [[1, 2]]]),
    "date": (pa.date32(), [None, *DAYS]),
    "half": (pa.float16(), list(np.float16([NAN, 0.0, -0.0, 1.0]))),
}
NUMPY = {
    **{kind: np.array(ARROW[kind][1]) for kind in ("double", "time", "half")},
    "whole": np.array([0, 1, 2**53, 2**53 + 1]),
    "single": np.float32(ARROW["single"][1]),
    "word": np.array(["", "#1", "7", "007"]),
    "list": np.int32([[0, 0], [0, 1], [1, 0], [1, 1]]),
    "nested": np.eye(4).reshape(4, 2, 2),
    "date": np.array([None, *DAYS], "datetime64[D]"),
}
ROOT = {
    **{kind: NUMPY[kind] for kind in ("whole", "single", "double", "time", "nested")},
    "word": ak.Array(["", "#1", "7", "007"]),
    "list": ak.Array([[], [0], [0, 0], [1]]),
    "date": np.int32([0, 1, 2, 3]),
    "half": np.int16([0, 1, 2, 3]),
}
TEXT = {
    **{kind: ["", *map(str, ARROW[kind][1][1:])] for kind in ARROW},
    "word": ["", "#1", "# 2", "muon"],
    "list": ["", "0.1", "0.10000000149", "0.1000000000000000001"],
}
TITLES = ["", "in cm", "in cm ", "In cm"]
TREES = ["Events", "events", "Events2", "run/Events"]

# For each name, its kind and the code of each row.
Columns = dict[str, tuple[str, list[int]]]


def pick(values: dict[str, Any], columns: Columns) -> dict[str, Any]:
    return {name: values[kind][np.array(codes)] for name, (kind, codes) in columns.items()}


def index(rows: int, extras: list[int]) -> pd.Index:
    """Code 0 is the trivial index, which a file need not have."""
    name = [None, "row", "id", "number"][extras[1]]
    ranges = [pd.RangeIndex(rows), pd.RangeIndex(5, 5 + rows), pd.RangeIndex(9, 9 - rows, -1)]
    return [*ranges, pd.Index([20 + row**2 for row in range(rows)])][extras[0]].rename(name)


def write_text(path: Path, columns: Columns, extras: list[int]) -> None:
    words = {name: [TEXT[kind][code] for code in codes] for name, (kind, codes) in columns.items()}
    frame = pd.DataFrame(words)
    frame.index = index(len(frame), extras)
    frame.to_csv(path, sep="\t" if path.suffix == ".tsv" else ",", index=any(extras))


def write_npy(path: Path, columns: Columns, extras: list[int]) -> None:
    arrays = pick(NUMPY, columns)
    fields = [(name, array.dtype, array.shape[1:]) for name, array in arrays.items()]
    dtype = np.dtype([*fields, ("flag", "u1"), ("raw", "S2")], align=True)
    records = np.zeros(len(next(iter(arrays.values()))), dtype)
    for name, array in {**arrays, "flag": extras[0], "raw": bytes([extras[1]])}.items():
        records[name] = array
    np.save(path, records)


def write_npz(path: Path, columns: Columns, extras: list[int]) -> None:
    np.savez_compressed(path, **pick(NUMPY, columns), **({"seed": extras[0]} if extras[0] else {}))
    if extras[1]:
        with zipfile.ZipFile(path, "a") as archive:
            archive.writestr("note.txt", str(extras[1]))


def key_values(code: int) -> dict[str, str]:
    return [{}, {"unit": ""}, {"unit": "cm"}, {"Unit": "cm"}][code]


def write_arrow(path: Path, columns: Columns, extras: list[int], metadata: list[int]) -> None:
    rows = len(next(iter(columns.values()))[1])
    table = pa.table(pd.DataFrame({"zero": [0] * rows}, index(rows, extras)))
    for name, (kind, codes) in columns.items():
        datatype, values = ARROW[kind]
        is_first = table.column_names[-1] not in columns
        field = pa.field(name, datatype, metadata=key_values(metadata[1]) if is_first else None)
        table = table.append_column(field, pa.array([values[code] for code in codes], datatype))
    table = table.replace_schema_metadata({**table.schema.metadata, **key_values(metadata[0])})
    if path.suffix == ".parquet":
        pq.write_table(table, path, row_group_size=2)
    elif path.suffix == ".arrow":
        pyarrow.feather.write_feather(table, path, chunksize=2)
    else:
        with pa.ipc.new_stream(path, table.schema) as stream:
            stream.write_table(table, max_chunksize=2)


def write_root(path: Path, columns: Columns, extras: list[int], metadata: list[int]) -> None:
    titles = {next(iter(columns)): TITLES[metadata[1]]} if metadata[1] else {}
    write_tree(path, TREES[metadata[2]], pick(ROOT, columns), TITLES[metadata[0]], titles)
    with uproot.update(path) as file:
        if extras[0]:
            file["plots/mass"] = (np.array([float(extras[0])]), np.array([0.0, 1.0]))
        if extras[1]:
            file.mktree("Runs", {"run": np.int32}).extend({"run": np.int32([extras[1]])})


def write_folder(path: Path, columns: Columns, extras: list[int]) -> None:
    linked = path.with_suffix(".linked")
    for folder in (path, linked):
        folder.mkdir()
    (path / "link").symlink_to(linked)
    write_text(path / "points.csv", dict(list(columns.items())[:1]), [0, 1])
    write_npz(
        linked / "rest.npz", {"one": ("whole", [1]), **dict(list(columns.items())[1:])}, [0, 0]
    )
    if extras[0]:
        (path / ".settings").write_text(str(extras[0]))
    if extras[1]:
        (linked / "log.gz").write_bytes(gzip.compress(bytes(extras[1])))


WRITERS = {
    **dict.fromkeys([".csv", ".tsv", ".gz"], write_text),
    **dict.fromkeys([".parquet", ".arrow", ".arrows"], write_arrow),
    ".npy": write_npy,
    ".npz": write_npz,
    ".root": write_root,
    ".folder": write_folder,
}


def main() -> None:
    for line in sys.stdin:
        path, contents = json.loads(line)
        columns = {
            name: (kind, [row[position] for row in contents["rows"]])
            for position, (name, kind) in enumerate(contents["columns"])
        }
        write = WRITERS[Path(path).suffix]
        metadata = [contents["metadata"]] if write in (write_arrow, write_root) else []
        write(Path(path), columns, contents["extras"], *metadata)
        print(flush=True)


main()
