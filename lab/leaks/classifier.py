"""A trained classifier that has to tell which of two known secrets was shared."""

import zlib
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestClassifier

from kofn.lab.leaks.forms import Form, Held
from kofn.lab.leaks.games import Floats
from kofn.lab.leaks.outcome import Outcome

Features = NDArray[np.float32]

_FILE_END, _PART_END = 256, 512
_KEPT = 24


def tell_apart(
    form: Form,
    pair: Sequence[bytes],
    seed: int,
    check: str = "tell blank from noisy",
    hints: Callable[[Sequence[Held]], Floats] = lambda _: np.empty(0),
) -> Outcome:
    """Train a forest for each coalition, and score the best of them on as many new dealings.

    `hints` adds features of one share that take knowledge of the scheme.
    """
    labels = np.arange(form.trials // 2 * 2) % 2

    def features_of(held: Held) -> Features:
        found = _of(held.file, _FILE_END), _of(held.part + held.sealed, _PART_END), hints([held])
        return np.concatenate(found, dtype=np.float32)

    def dealings() -> Features:  # dealing, holder, feature
        return np.array([[features_of(held) for held in form.deal(pair[label])] for label in labels.tolist()])

    training = dealings()
    telling = _most_telling(training, labels)

    def seen(features: Features, coalition: Sequence[int]) -> Features:
        return np.hstack([features[:, place, telling[place]] for place in coalition])

    forests = {
        coalition: RandomForestClassifier(40, max_depth=6, oob_score=True, random_state=seed).fit(
            seen(training, coalition), labels
        )
        for coalition in form.coalitions
    }
    best = max(forests, key=lambda coalition: forests[coalition].oob_score_)
    right = int((forests[best].predict(seen(dealings(), best)) == labels).sum())
    return Outcome(check, form.name, form.control, right, len(labels), 1 / 2)


def _of(data: bytes, end: int) -> Floats:
    """Length, order and histogram, and the bytes at both ends, where a header or a digest would lie."""
    values = np.frombuffer(data, np.uint8)
    counts = np.bincount(values, minlength=256)
    summary = [len(data), len(zlib.compress(data, 1)), values.mean(), np.mean(values[1:] == values[:-1]), counts.max()]
    ends = np.frombuffer(data[:end].ljust(end, b"\0") + data[-end:].rjust(end, b"\0"), np.uint8)
    return np.concatenate([summary, counts, ends])


def _most_telling(training: Features, labels: NDArray[np.intp]) -> NDArray[np.intp]:
    """For each holder, the features whose means differ most for their spread. One leaking byte is then not drowned."""
    one, other = training[labels == 0], training[labels == 1]
    gaps = np.abs(one.mean(axis=0) - other.mean(axis=0)) / (one.std(axis=0) + other.std(axis=0) + 1e-3)
    return np.argsort(-gaps, axis=1)[:, :_KEPT]
