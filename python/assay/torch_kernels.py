"""The `torch` backend: each op as a PyTorch user would write it, with PyTorch's default settings.

The runner loads this file, and each module that it imports registers a family of kernels. A
function that has `out=` writes to the runner's buffer, and the others allocate their result. A
kernel that waits for a GPU, to read an index, returns its result, so no graph captures it.
"""

from assay._torch import (  # noqa: F401
    attention,
    elementwise,
    embedding,
    low_precision,
    norm,
    paged_attention,
    pool,
    product,
    scan,
    selection,
    training,
)
