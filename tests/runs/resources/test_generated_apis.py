"""The promise of docs/safety.md, on whole APIs made from seeds.

The seeds take the commands in turn. `make bench NAME=safety` gives both commands to many more, and
ARGS='--seed 7 --verbose' shows one in full.
"""

from itertools import cycle

import pytest

from support.apis.trial import COMMANDS, GeneratedApi

SEEDS = (*range(23), 70, 142, 155, 192, 224, 422)  # the last few add traits that the first lack


@pytest.mark.anyio
@pytest.mark.parametrize(("seed", "command"), list(zip(SEEDS, cycle(COMMANDS))))
async def test_a_command_does_its_work_and_leaves_what_was_there(seed, command):
    api = GeneratedApi(seed)
    _, faults = await api.trial(command)
    assert not faults, api.describe(faults)


def test_doing_nothing_would_fail_on_many_of_them():
    assert sum(bool(GeneratedApi(seed).plain()) for seed in SEEDS) >= len(SEEDS) / 3
