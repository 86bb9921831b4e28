"""Small files for `diff`, which differ from each other in one thing or in none."""

import json
import zipfile
from decimal import Decimal
from pathlib import Path

import awkward as ak
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import uproot
from trees import write_tree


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
    write_rare_arrow(folder)
    write_frames(folder)
    write_root(folder)
    write_titles(folder)
    write_key_values(folder)
    write_library_metadata(folder)


def write_numpy(folder: Path) -> None:
    fields = [("flag", "u1"), ("x", "f8"), ("tail", "u1")]
    for name, align in [("packed", False), ("aligned", True)]:
        np.save(folder / name, np.array([(1, 2.5, 3)], np.dtype(fields, align=align)))
    for name in ["hits", "tracks"]:
        np.savez(folder / name, **{name: np.load(folder / "packed.npy")})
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
    np.savez(folder / "digits", x=["7"])


def write_arrow(folder: Path) -> None:
    for name, values in {
        "texts": ["7", "a"],
        "digits": ["7"],
        "digits-padded": ["007"],
        "digits-null": [None, "1"],
        "seven": [7],
        "map-digits": pa.array([[("a", "7")]], pa.map_(pa.string(), pa.string())),
        "map-seven": pa.array([[("a", 7)]], pa.map_(pa.string(), pa.int64())),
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
        "thousands": pa.array([1000, 2000], pa.timestamp("ns")),
        "in-utc": pa.array([1, 2], pa.timestamp("us", "UTC")),
        "in-zurich": pa.array([1, 2], pa.timestamp("us", "Europe/Zurich")),
        "days": pa.array([-1, 19000], pa.date32()),
        "days-other": pa.array([-1, 19001], pa.date32()),
        "clock": pa.array([1500, None], pa.time32("ms")),
        "clock-fine": pa.array([1500000, None], pa.time64("us")),
        "clock-other": pa.array([1500001, None], pa.time64("us")),
        "halves": pa.array(np.float16([-0.25, 1.5, np.nan])),
        "cents": pa.array([Decimal("-0.25"), Decimal("1.5"), None], pa.decimal128(5, 2)),
        "mills": pa.array([Decimal("-0.25"), Decimal("1.5"), None], pa.decimal256(50, 3)),
        "mills-other": pa.array([Decimal("-0.251"), Decimal("1.5"), None], pa.decimal128(9, 3)),
        "bytes": pa.array([b"\x00\xff", None], pa.binary()),
        "bytes-fixed": pa.array([b"\x00\xff", None], pa.binary(2)),
        "bytes-empty": pa.array([b"\x00\xff", b""], pa.binary()),
        "deep": [[[1.0, 2.0], []], [], [[3.0]]],
        "deep-near": [[[1.0, 2.0], []], [], [[3.0000000000000004]]],
        "deep-moved": [[[1.0], [2.0]], [], [[3.0]]],
        "deep-later": [[[1.0, 2.0], []], [[3.0]], []],
        "deep-swapped": [[[2.0, 1.0], []], [], [[3.0]]],
        "odd-whole": [16777217, None],
        "even-single": pa.array([16777216, None], pa.float32()),
        "tenth": pa.array([Decimal("0.100000001")]),
        "tenth-single": pa.array([0.1], pa.float32()),
        "deep-null": [[[1.0, 2.0], None], [], [[3.0]]],
        "deep-null-above": [[[1.0, 2.0], []], None, [[3.0]]],
    }.items():
        pq.write_table(pa.table({"x": values}), folder / f"{name}.parquet")
    pyarrow.feather.write_feather(
        pq.read_table(folder / "seconds.parquet"), folder / "seconds.arrow"
    )
    for choice, (name, value) in enumerate([("digits", "7"), ("seven", 7)]):
        pq.write_table(pa.table({"event": [value], "x": [1]}), folder / f"event-{name}.parquet")
        choices = [pa.array(["7"]), pa.array([7])]
        union = pa.UnionArray.from_sparse(pa.array([choice], pa.int8()), choices)
        pyarrow.feather.write_feather(pa.table({"x": union}), folder / f"union-{name}.arrow")
    pq.write_table(pa.table({"x": [7]}), folder / "terse.parquet", use_dictionary=False)
    for name, ids, last in [
        ("matrices", [1, 2], 2),
        ("matrices-turned", [2, 1], 2),
        ("matrices-other", [1, 2], 3),
    ]:
        matrices = [[[row, 0], [0, row * last]] for row in ids]
        table = pa.table({"event": [1, 1], "id": ids, "covariance": matrices})
        pq.write_table(table, folder / f"{name}.parquet")
    for name, inner in [("pairs", [[1, 2], [3, 4]]), ("pairs-mixed", [[3, 2], [1, 4]])]:
        pq.write_table(pa.table({"x": [inner], "y": [[1, 2]]}), folder / f"{name}.parquet")
    (folder / "seven.csv").write_text("x\n7\n")
    (folder / "padded.csv").write_text("x\n007\n")
    (folder / "whole-null.csv").write_text('x\n""\n1\n')


def write_rare_arrow(folder: Path) -> None:
    def write(name: str, table: pa.Table) -> None:
        pyarrow.feather.write_feather(table, folder / f"{name}.arrow", chunksize=len(table))

    for choice, unit in enumerate(["cm", "mm"]):
        choices, names = [pa.array([7.0])] * 2, ["cm", "mm"]
        union = pa.UnionArray.from_sparse(pa.array([choice], pa.int8()), choices, names)
        write(f"union-{unit}", pa.table({"x": union}))
    for name, hits in [("hollow", [[{}, {}], []]), ("hollow-other", [[], [{}]])]:
        write(name, pa.table({"x": [1, 2], "hits": pa.array(hits, pa.list_(pa.struct([])))}))
    write("event-twice", pa.table({"Event": [1], "event": [1], "x": [5]}))
    write("event-twice-other", pa.table({"event": [1], "Event": [9], "x": [5]}))
    for start in [10, 20]:
        level = {"kind": "range", "name": "id", "start": start, "stop": start + 2, "step": 1}
        metadata = {"pandas": json.dumps({"index_columns": ["run", level]})}
        write(f"level-{start}", pa.table({"run": [1, 1]}, metadata=metadata))
    write("level-stored", pa.table({"run": [1, 1], "id": [10, 11]}))
    long = np.arange(300_000)
    write("long", pa.table({"x": long, "none": pa.nulls(len(long))}))
    write("long-other", pa.table({"x": long.clip(max=long[-2]), "none": pa.nulls(len(long))}))
    pq.write_table(pyarrow.feather.read_table(folder / "long.arrow"), folder / "long.parquet")
    times = pa.array([253402300799999999], pa.timestamp("us"))
    inner = pa.StructArray.from_arrays([[1], pa.ListArray.from_arrays([0, 1], times)], ["n", "all"])
    far = pa.table({"x": times, "inner": inner})
    pq.write_table(far, folder / "far.parquet")
    with pq.ParquetWriter(
        folder / "spark.parquet", far.schema, flavor="spark", store_schema=False
    ) as writer:
        writer.write_table(far)
        writer.add_key_value_metadata({"org.apache.spark.version": "3.5.0"})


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
    with uproot.recreate(folder / "deep.root") as file:
        file.mkrntuple("Events", {"x": ak.Array([[[1.0, 2.0], []], [], [[3.0]]])})
    with uproot.recreate(folder / "texts.root") as file:
        file.mktree("Events", {"x": "string"}).extend({"x": ["7", "a"]})
    (folder / "one.csv").write_text("x\n1\n")


def write_titles(folder: Path) -> None:
    for name, tree, title, of_x, dtype in [
        ("titled", "Events", "run 5", "in cm", np.int32),
        ("titled-tree", "Events", "run 6", "in cm", np.int32),
        ("titled-branch", "Events", "run 5", "in mm", np.int32),
        ("titled-name", "Runs", "run 5", "in cm", np.int32),
        ("untitled", "Events", "", None, np.int32),
        ("untitled-wide", "Events", "", None, np.float64),
    ]:
        arrays = {"x": dtype([1]), "y": dtype([2])}
        write_tree(folder / f"{name}.root", tree, arrays, title, {"x": of_x} if of_x else {})
    (folder / "bare.csv").write_text("x,y\n1,2\n")


def write_key_values(folder: Path) -> None:
    def write(name: str, table: pa.Table) -> None:
        pq.write_table(table, folder / f"{name}.parquet")
        with pa.ipc.new_stream(folder / f"{name}.arrows", table.schema) as stream:
            stream.write_table(table)

    bare = pa.table({"x": [1], "y": [2]})
    write("bare", bare)
    for name, run, unit in [("", "5", "cm"), ("-schema", "6", "cm"), ("-field", "5", "mm")]:
        fields = [bare.field("x").with_metadata({"unit": unit}), bare.field("y")]
        write(f"keyed{name}", bare.cast(pa.schema(fields, {"run": run})))
    for unit in ["cm", "mm"]:
        item = pa.field("item", pa.int64(), metadata={"unit": unit})
        write(f"item-{unit}", pa.table({"x": pa.array([[1]], pa.list_(item))}))
    with pq.ParquetWriter(folder / "footer.parquet", bare.schema) as writer:
        writer.write_table(bare)
        writer.add_key_value_metadata({"run": "5"})
    with pa.ipc.new_file(folder / "footer.arrow", bare.schema, metadata={"run": "5"}) as writer:
        writer.write_table(bare)
    for name, new in [("batch.arrow", pa.ipc.new_file), ("batch.arrows", pa.ipc.new_stream)]:
        with new(folder / name, bare.schema) as writer:
            writer.write_batch(bare.to_batches()[0], custom_metadata={"run": "5"})


def write_library_metadata(folder: Path) -> None:
    """pandas and Awkward Array keep what their user has set among their own bookkeeping."""
    frame = pd.DataFrame({"x": [1], "y": [2]})
    frame.to_parquet(folder / "bare-pandas.parquet")
    frame.attrs["run"] = 5
    frame.to_parquet(folder / "attrs.parquet")
    frame.to_feather(folder / "attrs.arrow")
    for name, x in [("bare-awkward", [1]), ("parameter", ak.with_parameter([1], "unit", "cm"))]:
        ak.to_parquet(ak.zip({"x": x, "y": [2]}), folder / f"{name}.parquet")
        ak.to_feather(ak.zip({"x": x, "y": [2]}), folder / f"{name}.arrow")
