"""A run's operations and faults as figures. docs/simulator.md describes the JSON."""

from collections import Counter
from collections.abc import Sequence
from math import ceil, comb
from typing import Any, NamedTuple

from kofn.simulator import model
from kofn.simulator.model import Judgement, Seen
from kofn.simulator.scenario import OPERATIONS, Scenario
from kofn.simulator.world import Spell

FORMAT = 1


class Row(NamedTuple):
    number: int
    seen: Seen
    judgement: Judgement
    unfit: Sequence[str]
    named: Sequence[str] = ()
    """The holders that the operation's report calls bad."""


def summarise(
    scenario: Scenario, rows: Sequence[Row], checks: Sequence[Row], spells: Sequence[Spell], seconds: float
) -> dict[str, Any]:
    origin = min([row.seen.start for row in (*rows, *checks)] + [spell.start for spell in spells])
    by_kind = {kind: [row for row in rows if row.seen.kind == kind] for kind in OPERATIONS}
    final = [row for row in checks if row.seen.kind == "recover"]
    return {
        **{key: getattr(scenario, key) for key in ("seed", "scheme", "participants", "k", "n", "size", "clients")},
        "rate": scenario.chance.rate,
        "seconds": round(seconds, 2),
        "cut_short": len(rows) < scenario.operations,
        "summary": {kind: _figures(own) for kind, own in {**by_kind, "all": rows}.items() if own},
        "binomial": binomial(scenario.k, scenario.n, scenario.chance.rate),
        "results": dict(Counter(row.judgement.result for row in rows)),
        "named": dict(Counter(node for row in rows for node in row.named)),
        "final": {"names": len(final), **Counter(row.judgement.result for row in final)},
        "violations": [_row(row, origin) for row in (*rows, *checks) if row.judgement.result in model.VIOLATIONS],
        "faults": [
            {
                "kind": spell.fault.kind,
                "nodes": list(spell.fault.nodes),
                "at": spell.fault.at,
                "start": round(spell.start - origin, 4),
                "end": round(spell.end - origin, 4),
            }
            for spell in sorted(spells, key=lambda spell: spell.start)
        ],
        "operations": [_row(row, origin) for row in rows],
    }


def binomial(k: int, n: int, rate: float) -> float:
    """The chance that at least k of n holders are fit, if each is unfit at this rate by itself."""
    return sum(comb(n, fit) * (1 - rate) ** fit * rate ** (n - fit) for fit in range(k, n + 1))


def _figures(rows: Sequence[Row]) -> dict[str, float | None]:
    """Latency is of the operations that were served, by nearest rank."""
    times = sorted(_milliseconds(row) for row in rows if row.judgement.result == model.SERVED)
    ranks = {"p50_ms": 0.5, "p95_ms": 0.95, "p99_ms": 0.99, "max_ms": 1}
    latency = {name: times[ceil(share * len(times)) - 1] if times else None for name, share in ranks.items()}
    return {"count": len(rows), "served": len(times), "availability": len(times) / len(rows), **latency}


def _milliseconds(row: Row) -> float:
    return round(1000 * (row.seen.end - row.seen.start), 2)


def _row(row: Row, origin: float) -> dict[str, object]:
    seen = row.seen
    return {
        "number": row.number,
        "kind": seen.kind,
        "name": seen.name,
        "start": round(seen.start - origin, 4),
        "ms": _milliseconds(row),
        "result": row.judgement.result,
        "why": row.judgement.why,
        "error": f"{type(seen.error).__name__}: {seen.error}" if seen.error else None,
        "unfit": list(row.unfit),
    }
