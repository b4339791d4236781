"""What a job is expected to need, known before it starts."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Cost:
    """Seconds of one core, peak memory and disk space."""

    seconds: float = 0.0
    memory_bytes: int = 0
    disk_bytes: int = 0

    def __add__(self, other: Cost) -> Cost:
        """One after the other: time and disk add up, while memory is used again."""
        return Cost(
            self.seconds + other.seconds,
            max(self.memory_bytes, other.memory_bytes),
            self.disk_bytes + other.disk_bytes,
        )

    def __mul__(self, count: int) -> Cost:
        """So many runs, one after the other."""
        return Cost(self.seconds * count, self.memory_bytes, self.disk_bytes * count)


@dataclass(frozen=True)
class Outlook:
    """Of a model that is being learned: its scaled error so far, and the wall time of this round's parts."""

    rmse: float | None
    seconds_each: float
    seconds_to_fit: float

    def seconds_left(self, references: int) -> float:
        return references * self.seconds_each + self.seconds_to_fit
