#!/usr/bin/env python3
"""Counts the ROOT and Parquet files that `diff` reads, and checks its values against the peers'.

Usage: compare.py COINCIDE PATH...

For each table, uproot or pyarrow writes what it reads to an Arrow file, under coincide's names
for the columns. `diff` must then find that file equal to the original.
"""

import json
import subprocess
import sys
import tempfile
import warnings
from collections import Counter
from importlib import import_module
from pathlib import Path
from typing import Any

# These have no type annotations.
ak, pa, uproot = map(import_module, ["awkward", "pyarrow", "uproot"])
feather, pq = map(import_module, ["pyarrow.feather", "pyarrow.parquet"])

COINCIDE = sys.argv[1]
SCRATCH = tempfile.TemporaryDirectory()
COPY = Path(SCRATCH.name) / "copy.arrow"
counts: Counter[str] = Counter()


def diff(*arguments: object) -> tuple[int, Any]:
    """The exit code, and the findings or else the message."""
    command = [COINCIDE, "diff", *map(str, arguments), "--json", "-"]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    return run.returncode, json.loads(run.stdout) if run.returncode < 2 else run.stderr.strip()


def columns_of(table: Any) -> list[Any]:
    columns = [column for part in table["parts"] for column in part["columns"]]
    return [column for column in columns if not column["name"].endswith("(lengths)")]


def check_copy(path: Path, name: str, columns: dict[str, Any]) -> None:
    """`columns` has a list of arrays for each name, since a tree may repeat a name."""
    arrays = [array for repeats in columns.values() for array in repeats]
    names = [column for column, repeats in columns.items() for _ in repeats]
    # With this column, `--ignore event` is valid for any table, and the entries pair in order.
    table = pa.table([*arrays, pa.nulls(len(arrays[0]))], names=[*names, "event"])
    feather.write_feather(table, COPY, compression="uncompressed")
    options, label = (
        [f"--tree={name}", "--ignore-comments", "--ignore=event"],
        f"{path.name}:{name}",
    )
    while columns:
        chosen = [f"--columns={column.replace(',', '?')}" for column in columns]
        code, found = diff(path, COPY, *options, *chosen)
        if code < 2:
            parts = found["tables"][0]["parts"]
            whole = [part for part in parts if not any(side["count"] for side in part["unmatched"])]
            equal = {
                one["name"] for part in whole for one in part["columns"] if not one["differing"]
            }
            unequal = {one["name"] for part in parts for one in part["columns"]} - equal
            wrong = set(columns) - equal | {column.split("[]")[0] for column in unequal}
            counts["columns equal"] += sum(len(columns[it]) for it in set(columns) - wrong)
            counts["columns different"] += len(wrong)
            if wrong:
                print(f"different: {label}: {sorted(wrong)}")
            return
        refused = [column for column in columns if f"column `{column}` holds" in found]
        if " in ROOT's " in found or "streamed" in found:
            counts["columns that only uproot decodes"] += len(refused)
        elif "neither side has a value" not in found:
            counts["columns not checked"] += len(refused or columns)
            print(f"not checked: {label}: {found[:300]}")
        for column in refused or list(columns):
            del columns[column]


def tree_columns(tree: Any) -> dict[str, Any]:
    """The branches and leaves that have each of coincide's names, in their order."""
    found: dict[str, Any] = {}
    for branch in tree.itervalues():
        leaves, parents, inner = branch.member("fLeaves"), "", branch
        while not inner.top_level:
            outer = inner.parent.name.rstrip(".") + "."
            if not inner.name.startswith(outer):
                parents = outer + parents
            inner = inner.parent
        for leaf in [leaf.member("fName") for leaf in leaves] if len(leaves) > 1 else [None]:
            name = f"{branch.name}.{leaf}" if leaf else branch.name
            # coincide gives a name its parents if several branches have it.
            for key in {name, parents + name}:
                found.setdefault(key, []).append((branch, leaf))
    return found


def leaf_values(branch: Any, leaf: str | None) -> Any:
    if branch.branches and branch.has_member("fType") and branch.member("fType") in (3, 4):
        return branch.array(uproot.AsDtype(">i4"))
    array = branch.array()[leaf] if leaf else branch.array()
    # In a split collection, coincide reads a member's fixed axes as one list.
    is_member = branch.has_member("fType") and branch.member("fType") in (31, 41)
    fixed = ak.types.RegularType
    while is_member and array.ndim > 3 and isinstance(array.type.content.content, fixed):
        array = ak.flatten(array, axis=3)
    return array


def field_values(ntuple: Any, name: str, tops: dict[str, Any]) -> Any:
    """`tops` has the top-level fields, each with its array once that has been read."""
    top = max((key for key in tops if f"{name}.".startswith(f"{key}.")), key=len)
    array = tops[top] = ntuple[top].array() if tops[top] is None else tops[top]
    for member in name[len(top) :].split(".")[1:]:
        array = array[member if member in array.fields else member.lstrip("_")]
    # Of a list of empty objects, coincide gives the length.
    is_empty = str(array.type).endswith(("{}", "()"))
    return ak.num(array, axis=array.ndim - 1) if is_empty else array


def check_table(path: Path, name: str, table: Any, columns: list[Any]) -> None:
    if table.num_entries == 0:
        return
    is_tree = isinstance(table, uproot.TTree)
    places: dict[str, Any]
    places = tree_columns(table) if is_tree else dict.fromkeys(table.keys(recursive=False))
    by_length: dict[int, dict[str, Any]] = {}
    kinds = {column["name"]: column["type"] for column in columns}
    for column, repeats in Counter(column["name"] for column in columns).items():
        if column.lower() == "event":
            continue
        try:
            if is_tree:
                arrays = [leaf_values(*place) for place in places[column]]
            else:
                arrays = [field_values(table, column, places)]
            if len(arrays) != repeats or any(it.fields or "union" in str(it.type) for it in arrays):
                raise ValueError("it is no plain column")
            values = [ak.to_arrow(array, extensionarray=False) for array in arrays]
            by_length.setdefault(len(values[0]), {})[column] = values
        except Exception:  # noqa: BLE001 (the peers raise errors of any kind)
            what = "text or bytes" if kinds[column] == "text" else "numbers"
            counts[f"columns of {what} that uproot does not give as plain values"] += repeats
    for group in by_length.values():
        check_copy(path, name, group)


def check_root(path: Path, findings: Any) -> None:
    file = uproot.open(path)
    classes = file.classnames(cycle=False)
    names = [
        name
        for name, kind in classes.items()
        if kind in ("TTree", "TNtuple", "TNtupleD") or kind.endswith("RNTuple")
    ]
    for table in findings["tables"]:
        name = table["name"] or names[0]
        if name in names:
            check_table(path, name, file[name], columns_of(table))


def peer_reads(path: Path) -> bool:
    try:
        if path.suffix == ".parquet":
            pq.read_table(path)
        else:
            uproot.open(path).classnames()
    except Exception:  # noqa: BLE001 (the peers raise errors of any kind)
        return False
    return True


def main() -> None:
    warnings.simplefilter("ignore")
    given = map(Path, sys.argv[2:])
    for path in sorted(path for place in given for path in [place, *place.rglob("*")]):
        if path.suffix not in (".root", ".parquet") or not peer_reads(path):
            continue
        counts[f"{path.suffix} files that the peer reads"] += 1
        code, found = diff(path, path)
        if code != 0:
            print(f"refused: {found}")
            continue
        counts[f"{path.suffix} files equal to themselves"] += 1
        if path.suffix == ".root":
            check_root(path, found)
            continue
        # Spark's timestamps are in microseconds, and may be too far away for nanoseconds.
        is_sparks = b"org.apache.spark.version" in (pq.read_metadata(path).metadata or {})
        table = pq.read_table(path, coerce_int96_timestamp_unit="us" if is_sparks else "ns")
        feather.write_feather(table, COPY)
        code, copied = diff(path, COPY, "--ignore-comments")
        counts["Parquet files equal to pyarrow's copy"] += code == 0
        if code != 0:
            print(f"different: {path.name}: {str(copied)[-300:]}")
    for name, count in sorted(counts.items()):
        print(f"{count:7} {name}")


main()
