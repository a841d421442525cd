"""Checks training steps. docs/torch-models.md gives the method.

`trainer` takes one side's steps, which `history` keeps. The candidate's history goes to the
reference's worker, where `follower` finds the right answer to each part of each step from what the
candidate had before it. `outputs` says which values are compared, and `plugin` joins them up.
"""
