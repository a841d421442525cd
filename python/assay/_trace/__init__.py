"""Derives error limits from a PyTorch reference. docs/tracing.md gives the method.

`tape` runs the reference once as it is, and records its steps. `replay` runs those steps again in
float64, exactly in a `survey` of the errors that each may make, and with those errors in `noise`.
`limits` turns the spread of those runs into what each output element may be off by.
`anchors` ties a tape to what a candidate has computed, and `cuts` takes parts of one.
"""
