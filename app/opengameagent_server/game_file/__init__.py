"""The game file: the characters and tools of a game in any language."""

from opengameagent_server.game_file.loading import load_game
from opengameagent_server.game_file.tables import CharacterTable, Game, ToolTable

__all__ = ["CharacterTable", "Game", "ToolTable", "load_game"]
