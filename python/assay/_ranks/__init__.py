"""Runs a candidate on several processes of torch.distributed. docs/ranks.md describes it.

The runner's worker is no rank itself. It leads a `team` of them, each of which runs the loop in
`rank`, so it can name one that dies or hangs. `spread` is a function on such a team, `shares` says
which inputs each rank gets, and `launched` joins processes that torchrun or Slurm has started.
"""
