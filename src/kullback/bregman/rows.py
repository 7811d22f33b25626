"""A data set as checked rows: a C-ordered float array, or a CSR array."""

from typing import Any

import numpy as np
from scipy import sparse

from kullback.arrays import conversion
from kullback.bregman.points import check_domain, check_size, flattened
from kullback.bregman.space import dense, spans
from kullback.measures.generators.potential import Potential


def checked_rows(potential: Potential, name: str, x: Any) -> Any:
    if sparse.issparse(x):
        rows = sparse.csr_array(x, dtype=float)
        if not rows.has_canonical_format:
            rows = rows.copy()
            rows.sum_duplicates()
    else:
        rows = flattened(potential, name, conversion.to_numpy(conversion.as_array(name, x)))
        rows = np.ascontiguousarray(rows, np.float32 if rows.dtype == np.float32 else float)
    if rows.ndim != 2 or 0 in rows.shape:
        raise ValueError(f"{name} must hold a point in each row, but has shape {np.shape(x)}")
    check_size(potential, name, rows.shape[1])
    box, zeros = potential.domain.box, [0.0] * sparse.issparse(rows)
    entries = rows.data if zeros else rows
    ends = [entries.min(), entries.max(), *zeros] if entries.size else zeros
    if not (potential.domain is box and all(map(box.admits, ends))):
        for span in spans(rows.shape[0], (1 << 20) // rows.shape[1]):
            check_domain(potential, name, dense(rows[span]), np.arange(rows.shape[0])[span])
    return rows
