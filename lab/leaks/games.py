"""Scoring an analysis on fresh dealings."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from kofn.lab.leaks.forms import Form, Held
from kofn.lab.leaks.outcome import Outcome

Floats = NDArray[np.float64]


def play(
    check: str, form: Form, secrets: Sequence[bytes], chance: float, wins: Callable[[list[Held], bytes], bool]
) -> Outcome:
    """Every coalition meets every secret equally often, each time in a new dealing."""
    cases = [(coalition, secret) for coalition in form.coalitions for secret in secrets]
    cases *= max(1, round(form.trials / len(cases)))
    right = 0
    for coalition, secret in cases:
        held = form.deal(secret)
        right += wins([held[place] for place in coalition], secret)
    return Outcome(check, form.name, form.control, right, len(cases), chance)


def pick(check: str, form: Form, candidates: Sequence[bytes], scores: Callable[[list[Held]], Floats]) -> Outcome:
    """The analysis knows all the candidates, and names the one that it scores highest."""

    def wins(held: list[Held], secret: bytes) -> bool:
        return candidates[int(scores(held).argmax())] == secret

    return play(check, form, candidates, 1 / len(candidates), wins)


def first_byte(form: Form, length: int, random: np.random.Generator, read: Callable[[list[Held]], int]) -> Outcome:
    """The analysis knows nothing of the secrets, which are random."""
    secrets = [random.bytes(length) for _ in range(form.trials // len(form.coalitions))]
    return play("read the first byte", form, secrets, 1 / 256, lambda held, secret: read(held) == secret[0])


def correlations(seen: NDArray[np.generic], candidates: NDArray[np.generic]) -> Floats:
    """Pearson's coefficient between an array and each of a stack of them; 0 where either is flat."""
    rows = np.vstack([seen.ravel(), candidates.reshape(len(candidates), -1)]).astype(np.float64)
    rows -= rows.mean(axis=1, keepdims=True)
    rows /= np.linalg.norm(rows, axis=1, keepdims=True) + 1e-12
    return np.asarray(rows[1:] @ rows[0])
