"""Arrays that nothing can change once a model has checked them."""

from dataclasses import fields
from typing import Any

import numpy as np
from scipy import sparse


class Checked:
    """A frozen dataclass that checks and freezes its arrays when it is made or unpickled."""

    def __post_init__(self) -> None:
        raise NotImplementedError

    def _freeze(self, name: str, *shape: int, dtype: Any = np.float64) -> None:
        """Replace a field by a read-only copy of it, which must have this shape."""
        value = getattr(self, name)
        if np.shape(value) != shape:
            raise ValueError(f"{name} must have shape {shape}, not {np.shape(value)}")
        if sparse.issparse(value):
            value = sparse.csr_array(value, dtype=dtype, copy=True)
            value.check_format()  # compiled loops trust the indices
            value.sum_duplicates()
            parts = [value.data, value.indices, value.indptr]
        else:
            value = np.asarray(value)
            # An array that is read-only and has its own memory comes from another model.
            shared = value.flags.writeable or not value.flags.owndata
            kind = value.dtype if dtype is None else dtype
            value = value.astype(kind, "C", "same_kind" if value.size else "unsafe", copy=shared)
            parts = [value]
        for part in parts:
            part.setflags(write=False)
        vars(self)[name] = value

    def __getstate__(self: Any) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.__post_init__()
