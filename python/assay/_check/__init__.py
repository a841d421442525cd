"""`assay.check`, and `--problem` with `--solution`. docs/check.md is their manual.

Both hold one function against another. `pair` calls either one as the examples say, `cases` and
`recipes` choose further inputs, and `plugin` presents all that to the runner as an op with one
kernel. `front` starts the runner, whose workers come from `servers`.
"""
