"""Finished runs on disk: one JSON file each, named by a hash of all that decides its result."""

import hashlib
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qpsvm.common.atomic import atomic_write
from qpsvm.studies.grid import USUAL
from qpsvm.studies.spec import IMPLIED

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 1  # every later release must still read every earlier format

Row = dict[str, Any]


def path_of(out: Path, identity: Mapping[str, Any]) -> Path:
    key = hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()
    return out / "runs" / f"{key[:32]}.json"


def as_saved(row: Row) -> Row:
    """The row in JSON's types, so that a fresh one is the same as a recalled one."""
    return json.loads(
        json.dumps(row, default=lambda value: getattr(value, "tolist", value.__str__)())
    )


def save(out: Path, identity: Mapping[str, Any], row: Row) -> None:
    with atomic_write(path_of(out, identity)) as file:
        json.dump({"format": FORMAT, "identity": identity, "row": row}, file, indent=1)


def recall(out: Path, identity: Mapping[str, Any]) -> Row | None:
    """The saved row of exactly this run. A damaged one counts as not done."""
    try:
        saved_identity, row = _read(path_of(out, identity))
    except (FileNotFoundError, ValueError):
        return None
    return {"threads": IMPLIED["threads"]} | row if saved_identity == identity else None


def read_runs(out: str | os.PathLike[str]) -> "pd.DataFrame":
    """Every run ever saved in a study's folder, under any settings and any release.

    The columns are those of `results.csv`, then the settings and versions behind each row. The
    study need not have finished.
    """
    import pandas as pd

    folder = Path(out) / "runs"
    if not folder.is_dir():
        raise ValueError(f"{os.fspath(out)} is not a study's folder: it has no runs/ in it.")
    saved = map(_read, sorted(folder.glob("*.json")))
    return pd.DataFrame([row | USUAL | IMPLIED | identity for identity, row in saved])


def _read(path: Path) -> tuple[dict[str, Any], Row]:
    try:
        record = json.loads(path.read_bytes())
        if record["format"] == FORMAT:
            return dict(record["identity"]), dict(record["row"])
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is damaged, or is not a saved run.") from error
    raise ValueError(f"{path} has format {record['format']!r}, which needs a newer qpsvm.")
