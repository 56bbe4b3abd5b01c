"""Sums a score for thousands of slots at once, with one integer operation for all of them."""

from collections.abc import Iterator


class Slots:
    """A set of slot numbers. It takes the room of a bit mask only once it is asked for one."""

    __slots__ = ("_added", "_mask")

    def __init__(self) -> None:
        self._added: list[int] = []
        self._mask = 0

    def add(self, slot: int) -> None:
        self._added.append(slot)

    @property
    def mask(self) -> int:
        while self._added:
            self._mask |= 1 << self._added.pop()
        return self._mask


class Tally:
    """A bit-sliced counter: bit `s` of `digits[d]` is binary digit `d` of slot `s`'s sum."""

    def __init__(self) -> None:
        self._digits: dict[int, int] = {}

    def add(self, amount: int, mask: int) -> None:
        """Adds `amount` to each slot in `mask`."""
        for place in range(amount.bit_length()):
            carry = mask if amount >> place & 1 else 0
            while carry:
                digit = self._digits.get(place, 0)
                self._digits[place], carry = digit ^ carry, digit & carry
                place += 1

    def highest_first(self, mask: int) -> Iterator[int]:
        """The slots in `mask` by falling sum, and among equals by falling number."""
        pending = [(mask, max(self._digits, default=-1))]
        while pending:
            slots, place = pending.pop()
            if place < 0:
                while slots:
                    yield (slot := slots.bit_length() - 1)
                    slots ^= 1 << slot
            elif slots:
                high = slots & self._digits.get(place, 0)
                pending += [(slots ^ high, place - 1), (high, place - 1)]
