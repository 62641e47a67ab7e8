"""The faults that a scenario can hold, and the drawing of random ones."""

import math
import random
from collections.abc import Sequence
from typing import NamedTuple

KINDS = ("crash", "hang", "slow", "partition", "corrupt", "stale", "lie")
HOLDER_KINDS = ("corrupt", "stale", "lie")
"""These need shares to act on, so they cannot strike a dealer or combiner."""
LIES = ("forge", "deny", "replay", "refuse", "bluff")
MOMENTS = ("before", "during", "inside", "erasing", "after", "calling")
"""A step is one of these and a call's name: see `kofn.simulator.actor`."""
USER = "user"

_FOR_EVER = 1e15


class Fault(NamedTuple):
    """Faults are timed in operations, so that a seed gives the same story on a fast machine and a slow one."""

    kind: str
    nodes: tuple[str, ...]
    at: int = 0
    """It strikes when this many operations have started."""
    lasts: int = 1
    seconds: float | None = None
    """It also ends after this long."""
    into: float = 0
    """How far into the next operation it strikes, as a fraction of the usual time of that kind of operation."""
    delay: float = 0
    bandwidth: float = 0
    secrets: tuple[str, ...] = ()
    """Whose shares to corrupt; empty for all."""
    backup: int = 0
    how: str = LIES[0]
    step: str = ""
    times: int = 1


class Chance(NamedTuple):
    """Random faults. Each node falls ill and recovers by itself, and is ill for `rate` of the operations."""

    rate: float = 0
    kinds: tuple[str, ...] = ("crash",)
    nodes: tuple[str, ...] = ("participants",)
    lasts: float = 10
    seconds: float | None = None
    delay: float = 0.05
    lies: tuple[str, ...] = LIES
    mid_operation: bool = True


def draw(chance: Chance, nodes: Sequence[str], secrets: Sequence[str], operations: int, seed: int) -> list[Fault]:
    """Each node's spells of illness: a two-state Markov chain, started in its steady state.

    One spell may follow another at once, so with spells of one operation each is an independent draw.
    """
    faults = []
    for node in nodes:
        rng = random.Random(f"{seed} {node}")
        kinds = [kind for kind in chance.kinds if node not in ("dealer", "combiner") or kind not in HOLDER_KINDS]
        if not kinds or not chance.rate:
            continue
        healthy = chance.lasts * (1 - chance.rate) / chance.rate
        at = 0 if rng.random() < chance.rate else 1 + _geometric(rng, healthy)
        while at < operations:
            kind, lasts = rng.choice(kinds), 1 + _geometric(rng, chance.lasts - 1)
            fault = Fault(kind, (node,), at, lasts, chance.seconds, delay=chance.delay, how=rng.choice(chance.lies))
            faults.append(
                fault._replace(
                    into=rng.random() * (chance.mid_operation and kind in ("crash", "hang", "partition")),
                    secrets=(rng.choice(secrets),),
                    backup=max(0, at - lasts),
                )
            )
            at += lasts + _geometric(rng, healthy)
    return faults


def _geometric(rng: random.Random, mean: float) -> int:
    """A memoryless number of operations, from zero up."""
    return int(min(rng.expovariate(1) / math.log1p(1 / min(mean, _FOR_EVER)), _FOR_EVER)) if mean else 0
