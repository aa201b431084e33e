"""Which two datasets a guarantee makes hard to tell apart."""

from dataclasses import dataclass


@dataclass(frozen=True)
class NeighbourRelation:
    """One dataset is the other plus one `unit`, in each of `periods` periods."""

    unit: str = "person"
    size: int = 1  # the most people in one unit
    periods: int = 1

    @property
    def one_unit(self) -> str:
        limit = f" of at most {self.size} people" if self.unit == "household" else ""
        return f"one {self.unit}{limit}"

    @property
    def change(self) -> str:
        each = f" in each of {self.periods} periods" if self.periods > 1 else ""
        return f"add or remove {self.one_unit}{each}"

    @property
    def exchange(self) -> str:
        """The smallest change that keeps exact totals: one removal and one addition."""
        same_size = " of the same size" if self.unit == "household" else ""
        return f"replace {self.one_unit} by another{same_size}, leaving the exact totals unchanged"
