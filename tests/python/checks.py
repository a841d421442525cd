"""Helpers for the tests of assay.check."""

import pytest

import assay

FEW = {"recipes": ["signs"]}


def failure(*arguments, kind=assay.CheckFailed, **options):
    with pytest.raises(AssertionError) as caught:
        assay.check(*arguments, **options)
    assert type(caught.value) is kind, caught.value
    return caught.value


def failed_cases(error):
    return {result.case_name for result in error.results if result.fails_run}
