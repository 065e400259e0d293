"""The promise of docs/safety.md, on whole APIs made from seeds.

`make bench NAME=safety` tries many more, and ARGS='--seed 7 --verbose' shows one in full.
"""

import pytest

from support.apis.trial import COMMANDS, GeneratedApi

SEEDS = (*range(23), 70, 142, 155, 192, 224, 422)  # the last few add traits that the first lack


@pytest.mark.anyio
@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize("seed", SEEDS)
async def test_a_command_does_its_work_and_leaves_what_was_there(seed, command):
    api = GeneratedApi(seed)
    _, faults = await api.trial(command)
    assert not faults, api.describe(faults)


def test_doing_nothing_would_fail_on_many_of_them():
    assert sum(bool(GeneratedApi(seed).plain()) for seed in SEEDS) >= len(SEEDS) / 3
