"""How often an analysis was right, and whether luck can explain that."""

from typing import NamedTuple

from scipy.stats import binomtest

FALSE_ALARM = 1e-8
"""The most that luck alone turns one outcome into "leaks". Fifty outcomes stay under one in a million."""
CONFIDENCE = 0.99


class Outcome(NamedTuple):
    check: str
    form: str
    control: bool
    """Whether the form is known to leak, so that the check has to succeed."""
    right: int
    trials: int
    chance: float

    @property
    def leaks(self) -> bool:
        """By the exact binomial tail. Each answer is the true one equally often, which only thins that tail."""
        return bool(binomtest(self.right, self.trials, self.chance, "greater").pvalue < FALSE_ALARM)

    @property
    def fault(self) -> str | None:
        if self.leaks == self.control:
            return None
        what = "found nothing in a form that leaks" if self.control else "FOUND A LEAK"
        return f"{self.check!r} {what}: {self.form}, right in {self.right} of {self.trials} trials"

    def row(self) -> dict[str, object]:
        low, high = binomtest(self.right, self.trials).proportion_ci(CONFIDENCE)  # Clopper and Pearson's.
        rates = {"right %": self.right / self.trials, "from": low, "to": high, "chance %": self.chance}
        return {
            "check": self.check,
            "form": self.form,
            "trials": self.trials,
            **{name: round(100 * float(rate), 1) for name, rate in rates.items()},
            "verdict": "leaks" if self.leaks else "at chance",
        }
