"""One bound on the bytes that any number of tables hold."""

from typing import Self

_RESERVED_SHARE = 0.25  # of the limit. It is divided evenly, so that a quiet table can always get a little.
# Beyond its reserve, a table may hold this many times what is left for all. Busy tables thus settle at
# equal shares, and one that is stuck leaves a fifth to the others.
_GREED = 4


class Budget:
    """Says how much room there is, and never waits. Whoever has no room does not start the work."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.used = 0
        self.accounts = 0

    @property
    def free(self) -> int:
        return self.limit - self.used

    @property
    def reserve(self) -> int:
        """What each account can count on. As much again is kept for the row by which it may overdraw."""
        return self._reserved // max(1, 2 * self.accounts)

    @property
    def shared(self) -> int:
        """What is free besides the reserves."""
        return self.free - self._reserved

    @property
    def _reserved(self) -> int:
        return int(self.limit * _RESERVED_SHARE) if self.accounts > 1 else 0

    def lease(self, size: int) -> "Lease":
        """For bytes that belong to no one table."""
        return Lease(self, size)

    def charge(self, size: int) -> None:
        self.used += size


class Account:
    """One table's part of a budget."""

    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self.used = 0
        budget.accounts += 1

    @property
    def room(self) -> int:
        budget = self.budget
        if budget.accounts == 1:
            return max(0, budget.free)
        shared = budget.shared
        return max(0, min(budget.reserve - self.used, budget.free), min(shared, _GREED * shared - self.used))

    def lease(self, size: int) -> "Lease":
        return Lease(self, size)

    def charge(self, size: int) -> None:
        self.used += size
        self.budget.charge(size)


class Lease:
    """Room that is taken before some work, and resized once its true size is known.

    Releasing it twice is harmless, so every path may do so.
    """

    def __init__(self, lender: Budget | Account, size: int) -> None:
        self.size = 0
        self._lender = lender
        self.resize(size)

    def resize(self, size: int) -> None:
        self._lender.charge(size - self.size)
        self.size = size

    def release(self) -> None:
        self.resize(0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()
