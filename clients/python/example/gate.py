"""Asks the guard to open the gate. Usage: python gate.py [SERVICE_URL]"""

import os
import sys
import uuid

from opengameagent_client import Action, Client, Outcome, RunResult, TextDelta

world = {"gate": "closed"}
operations: dict[str, str] = {}  # a real game saves this with its world


def perform(action: Action) -> Outcome:
    if world["gate"] == "open":
        return Outcome("rejected", message="The gate is already open.")
    world["gate"] = "open"
    return Outcome("committed", {"gate": "open"}, context=world)


url = sys.argv[1] if len(sys.argv) > 1 else "http://127.0.0.1:5157"
session = f"example-{uuid.uuid4().hex}"

with (
    Client(url, token=os.environ.get("OpenGameAgent__ServerApiKey")) as client,  # noqa: SIM112
    client.serve_actions(session, perform, operations),
):
    for event in client.stream(session, "guard", "Open the gate.", context=world):
        if isinstance(event, TextDelta):
            print(event.text, end="", flush=True)
        elif isinstance(event, RunResult) and event.error:
            sys.exit(event.error)

print(f"\nThe gate is {world['gate']}.")
