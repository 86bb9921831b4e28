"""Writes tables as pandas, pyarrow, NumPy and uproot do, and reads ours with the first three."""

import gzip
import sys
from pathlib import Path

import awkward as ak
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import uproot
from pairs import write_pairs

FLOATS = ["z", "ez", "pt"]
QUALITIES = ["bad", "dup", "loose", "strict", "tight", "highPurity"]


def tracks() -> pd.DataFrame:
    """Events 0 to 11, of which 0, 5 and 11 are empty, with floats of every kind of bits."""
    random = np.random.default_rng(1)
    event = np.repeat(np.arange(12), [0, 40, 1, 25, 60, 0, 33, 2, 50, 19, 70, 0])
    z = random.integers(-3, 4, event.size) + random.normal(0, 0.01, event.size)
    frame = pd.DataFrame({"event": event, "z": z, "ez": random.uniform(0.005, 0.02, event.size)})
    frame["pt"] = random.exponential(2, event.size)
    frame = frame.astype(dict.fromkeys(FLOATS, np.float32))
    frame.loc[3:8, "z"] = np.float32([-0.0, 1e-45, np.inf, np.nan, 3.4028235e38, 0.1])
    frame["quality"] = random.choice([2, 5, 5, 5], event.size).astype(np.int32)
    return frame


def write_flat(frame: pd.DataFrame, folder: Path) -> None:
    columns = {name: frame[name].to_numpy() for name in frame}
    named = frame.assign(quality=pd.Categorical.from_codes(frame.quality, QUALITIES))
    frame.to_csv(folder / "pandas.csv", na_rep="nan")
    frame.to_csv(folder / "pandas.tsv", na_rep="nan", sep="\t", index=False, encoding="utf-16")
    (folder / "pandas.csv.gz").write_bytes(gzip.compress((folder / "pandas.csv").read_bytes()))
    frame.set_index(frame.index.to_numpy() ** 2).to_parquet(folder / "pandas.parquet")
    frame.astype(np.float64).to_parquet(folder / "doubles.parquet")
    named.to_parquet(folder / "words.parquet")
    frame.to_feather(folder / "pandas.feather")
    table = pa.table(columns)
    for codec in ["none", "gzip", "brotli", "lz4", "zstd"]:
        path = folder / f"{codec}.parquet"
        pq.write_table(table, path, compression=codec, row_group_size=77, write_page_checksum=True)
    pyarrow.feather.write_feather(table, folder / "zstd.arrow", compression="zstd", chunksize=77)
    with pa.ipc.new_stream(folder / "stream.arrow", table.schema) as stream:
        stream.write_table(table, max_chunksize=77)
    np.savez(folder / "plain.npz", **columns)
    swapped = {name: array.astype(array.dtype.newbyteorder()) for name, array in columns.items()}
    np.savez_compressed(folder / "swapped.npz", **swapped)
    np.savez(folder / "records.npz", tracks=frame.to_records(index=False))
    np.save(folder / "records.npy", frame.to_records(index=False))
    np.savetxt(folder / "numpy.txt", frame.to_numpy(), header=" ".join(frame))
    with uproot.recreate(folder / "flat-rntuple.root") as file:
        file["tracks"] = columns
    with uproot.recreate(folder / "flat.root") as file:
        file.mktree("tracks", {name: array.dtype for name, array in columns.items()}).extend(
            columns
        )


def write_lists(frame: pd.DataFrame, folder: Path) -> None:
    counts = np.bincount(frame.event, minlength=12)
    flat = {name: frame[name].to_numpy() for name in frame if name != "event"}
    lists = {name: ak.unflatten(array, counts) for name, array in flat.items()}
    offsets = np.cumsum([0, *counts])
    table = pa.table(
        {name: pa.ListArray.from_arrays(offsets, array) for name, array in flat.items()}
    )
    pq.write_table(table, folder / "lists.parquet", row_group_size=5)
    pyarrow.feather.write_feather(table, folder / "lists.arrow", chunksize=5)
    ak.to_parquet(ak.zip(lists), folder / "awkward.parquet")
    np.savez(folder / "lists.npz", offsets=offsets, **flat)
    codecs = {"none": None, "zlib": uproot.ZLIB(4), "lzma": uproot.LZMA(1), "lz4": uproot.LZ4(4)}
    for name, codec in {**codecs, "zstd": uproot.ZSTD(4)}.items():
        with uproot.recreate(folder / f"{name}.root", compression=codec) as file:
            tree = file.mktree(
                "run/hits", {name: array.type.content for name, array in lists.items()}
            )
            for part in [slice(0, 1), slice(1, 7), slice(7, 12)]:
                tree.extend({name: array[part] for name, array in lists.items()})
        with uproot.recreate(folder / f"{name}-rntuple.root", compression=codec) as file:
            ntuple = file.mkrntuple("run/hits", {name: array[:1] for name, array in lists.items()})
            for part in [slice(1, 7), slice(7, 12)]:
                ntuple.extend({name: array[part] for name, array in lists.items()})


def check_ours(folder: Path) -> None:
    """Each format of a result has the bits of the others."""
    for name in ["vertices", "tracks", "generated"]:
        arrays = dict(np.load(folder / f"{name}.npz"))
        types = {column: array.dtype for column, array in arrays.items()}
        text = pd.read_csv(folder / f"{name}.csv", dtype=types, float_precision="round_trip")
        path = folder / f"{name}.parquet"
        assert list(text) == list(arrays) == pq.read_schema(path).names and len(text) > 0
        for table in [text, pd.read_parquet(path), pq.read_table(path)]:
            for column, array in arrays.items():
                assert np.asarray(table[column]).tobytes() == array.tobytes(), (name, column)


def main(task: str, folder: Path) -> None:
    if task == "check":
        return check_ours(folder)
    frame = tracks()
    lines = (",".join(repr(value) for value in row) for row in frame.itertuples(index=False))
    (folder / "clean.csv").write_text("\n".join([",".join(frame), *lines]))
    (folder / "forms").mkdir()
    write_flat(frame, folder / "forms")
    write_lists(frame, folder / "forms")
    write_pairs(folder)


main(sys.argv[1], Path(sys.argv[2]))
