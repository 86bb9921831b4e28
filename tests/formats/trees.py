"""Writes a ROOT tree with titles."""

from pathlib import Path
from typing import Any

import awkward as ak
import uproot


def write_tree(
    path: Path, name: str, arrays: dict[str, Any], title: str, branch_titles: dict[str, str]
) -> None:
    types = {column: ak.Array(array).type.content for column, array in arrays.items()}
    with uproot.recreate(path) as file:
        tree = file.mktree(name, types, title=title)
        # uproot has no public way to give a branch a title.
        for branch in tree._cascading._branch_data:
            if branch.get("fName") in branch_titles:
                branch["fTitle"] = branch_titles[branch["fName"]]
        tree._cascading.write_anew(file.file.sink)
        tree.extend(arrays)
