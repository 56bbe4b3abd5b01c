"""The game's rules. A character only asks; the world decides."""

from collections import Counter
from dataclasses import dataclass, field

from opengameagent_client import Action, Outcome


@dataclass(frozen=True)
class Trade:
    """What one unit does to the traveller's bag and purse."""

    item: str
    goods: int
    gold: int


TRADES = {
    "give_apples": Trade("apple", goods=+1, gold=-1),
    "give_bread": Trade("loaf", goods=+1, gold=-2),
    "buy_apples": Trade("apple", goods=-1, gold=+2),
}
PLURALS = {"apple": "apples", "loaf": "loaves"}
GATE_MOVES = {"open_gate": "open", "close_gate": "closed"}


@dataclass
class World:
    gold: int = 10
    inventory: Counter[str] = field(default_factory=Counter)
    gate: str = "closed"
    tick: int = 0
    operations: dict[str, str] = field(default_factory=dict)
    """The client's operation log, which is saved and loaded with all the rest."""

    def describe(self) -> str:
        bag = ", ".join(f"{item} x{count}" for item, count in (+self.inventory).items())
        return f"gold: {self.gold} | bag: {bag or 'empty'} | gate: {self.gate}"

    def perform(self, action: Action) -> Outcome:
        if action.action in GATE_MOVES:
            return self._move_gate(GATE_MOVES[action.action])
        return self._trade(TRADES[action.action], int(action.arguments["count"]))

    def _move_gate(self, position: str) -> Outcome:
        if self.gate == position:
            return Outcome("rejected", message=f"The gate is already {position}.")
        self.gate = position
        return Outcome("committed", message=f"The gate is now {position}.")

    def _trade(self, trade: Trade, count: int) -> Outcome:
        goods, gold = trade.goods * count, trade.gold * count
        if count < 1:
            return Outcome("rejected", message="The count must be at least 1.")
        if self.gold + gold < 0:
            shortfall = f"That costs {-gold} gold, and the traveller has only {self.gold}."
            return Outcome("rejected", message=shortfall)
        if self.inventory[trade.item] + goods < 0:
            return Outcome("rejected", message="The traveller does not have that many.")
        self.gold += gold
        self.inventory[trade.item] += goods
        verb = "sold" if goods > 0 else "bought"
        noun = trade.item if count == 1 else PLURALS[trade.item]
        return Outcome("committed", message=f"You {verb} {count} {noun} for {abs(gold)} gold.")
