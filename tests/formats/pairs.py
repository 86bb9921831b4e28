"""Small files for `diff`, which differ from each other in one thing or in none."""

import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import uproot


def write_pairs(folder: Path) -> None:
    """Small files for `diff`."""
    np.save(folder / "rows.npy", np.arange(6.0).reshape(3, 2))
    np.save(folder / "line.npy", np.arange(6.0))
    np.save(folder / "fortran.npy", np.asfortranarray(np.arange(6.0).reshape(3, 2)))
    for name, trees in [("one", ["Events"]), ("two", ["Events", "Runs"])]:
        with uproot.recreate(folder / f"{name}.root") as file:
            for tree in trees:
                file.mktree(tree, {"x": np.int32}).extend({"x": np.int32([1])})
    for name, events in [("lists", [10, 11]), ("repeated", [10, 10])]:
        table = pa.table({"run": [1, 1], "event": events, "x": [[1, 2], [3]]})
        pq.write_table(table, folder / f"{name}.parquet")
    pq.write_table(pa.table({"event": [10, 10, 11], "x": [1, 2, 3]}), folder / "flat.parquet")
    write_numpy(folder)
    write_arrow(folder)
    write_frames(folder)
    write_root(folder)


def write_numpy(folder: Path) -> None:
    fields = [("flag", "u1"), ("x", "f8"), ("tail", "u1")]
    for name, align in [("packed", False), ("aligned", True)]:
        np.save(folder / name, np.array([(1, 2.5, 3)], np.dtype(fields, align=align)))
    cube = np.arange(24.0).reshape(2, 3, 4)
    np.save(folder / "cube", cube)
    np.save(folder / "cube-fortran", np.asfortranarray(cube))
    np.save(folder / "cube-near", np.nextafter(cube, 99))
    np.save(folder / "cube-reshaped", cube.reshape(2, 4, 3))
    for name, seed, edge in [("mixed", 1, 3), ("mixed-seed", 2, 3), ("mixed-edge", 1, 4)]:
        np.savez(folder / name, counts=[5, 6], edges=[1, 2, edge], seed=seed)
    for name, note in [("noted", "one"), ("noted-other", "two")]:
        np.savez(folder / name, x=[1])
        with zipfile.ZipFile(folder / f"{name}.npz", "a") as archive:
            archive.writestr("note.txt", note)
    for name, value in [("pickled", 1), ("pickled-other", 2)]:
        np.savez(folder / name, x=[1], settings={"dc": value})
    np.savez(folder / "texts", x=["7", "a"])


def write_arrow(folder: Path) -> None:
    for name, values in {
        "texts": ["7", "a"],
        "digits": ["7"],
        "digits-padded": ["007"],
        "seven": [7],
        "whole-floats": [None, 1.0],
        "nested": [[1, 2], [3]],
        "unnested": [1, 2, 3],
        "struct-null": [{"a": 1.0}, None],
        "member-null": [{"a": 1.0}, {"a": None}],
        "structs-null": [[{"a": 1}, None]],
        "members-null": [[{"a": 1}, {"a": None}]],
        "text-empty": ["", "a"],
        "text-null": [None, "a"],
        "list-empty": [[], [1]],
        "list-null": [None, [1]],
        "whole-null": [None, 1],
        "seconds": pa.array([1, 2], pa.timestamp("us")),
        "nanoseconds": pa.array([1, 2], pa.timestamp("ns")),
    }.items():
        pq.write_table(pa.table({"x": values}), folder / f"{name}.parquet")
    pyarrow.feather.write_feather(
        pq.read_table(folder / "seconds.parquet"), folder / "seconds.arrow"
    )
    (folder / "seven.csv").write_text("x\n7\n")
    (folder / "padded.csv").write_text("x\n007\n")
    (folder / "whole-null.csv").write_text('x\n""\n1\n')


def write_frames(folder: Path) -> None:
    frame = pd.DataFrame({"x": [1.5, 2.5, 3.5]})
    frame.to_parquet(folder / "frame.parquet")
    frame.to_parquet(folder / "frame-counted.parquet", index=True)
    frame.set_axis(pd.RangeIndex(9, 3, -2)).to_parquet(folder / "frame-range.parquet")
    frame.set_axis(pd.RangeIndex(9, 3, -2)).to_csv(folder / "frame-range.csv")
    pq.write_table(pq.read_table(folder / "frame-range.parquet")[:2], folder / "frame-cut.parquet")
    frame[:2].to_parquet(folder / "frame-short.parquet")
    lists = {"z": [[0.5], [1.5]], "ez": [[0.01], [0.01]], "pt": [[2.0], [3.0]]}
    indexed = pa.table(pd.DataFrame(lists, pd.RangeIndex(100, 110, 5, name="event")))
    pq.write_table(indexed, folder / "indexed.parquet", row_group_size=1)
    pyarrow.feather.write_feather(indexed, folder / "indexed.arrow", chunksize=1)
    with pa.ipc.new_stream(folder / "indexed.arrows", indexed.schema) as stream:
        stream.write_table(indexed, max_chunksize=1)


def write_root(folder: Path) -> None:
    for name, codec, cycles in [
        ("histogram", uproot.ZLIB(1), [1.0]),
        ("histogram-again", uproot.LZ4(1), [1.0]),
        ("histogram-other", uproot.ZLIB(1), [2.0]),
        ("histogram-cycles", uproot.ZLIB(1), [2.0, 1.0]),
    ]:
        with uproot.recreate(folder / f"{name}.root", compression=codec) as file:
            for count in cycles:
                file["plots/mass"] = (np.array([count]), np.array([0.0, 1.0]))
    for name, baskets in [("words", [["a", "bc", ""]]), ("words-split", [["a"], ["bc", ""]])]:
        with uproot.recreate(folder / f"{name}.root") as file:
            tree = file.mktree("Events", {"x": "string"})
            for words in baskets:
                tree.extend({"x": words})
    (folder / "one.csv").write_text("x\n1\n")
