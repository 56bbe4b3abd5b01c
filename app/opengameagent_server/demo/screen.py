"""The terminal. Whatever a model wrote is shown as plain text, on the line that it belongs to."""

import io
import re
import sys
import threading

import typer

# Control characters, line breaks and the marks that reverse the direction of text.
_NOT_TEXT = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


class Screen:
    """Speech comes from the main thread, and actions from the worker's."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._line_is_open = False
        self._status = ""
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="replace")
        if isinstance(sys.stdin, io.TextIOWrapper) and not sys.stdin.isatty():
            sys.stdin.reconfigure(encoding="utf-8-sig", errors="replace")

    def ask(self, prompt: str) -> str:
        """Raises EOFError when the input ends."""
        self.end_line()
        if sys.stdin.isatty():
            return input(prompt).strip()
        answer = input().strip()
        self.line(prompt + answer)
        return answer

    def line(self, text: str = "", colour: str | None = None) -> None:
        with self._lock:
            self.end_line()
            typer.secho(_NOT_TEXT.sub(" ", text), fg=colour)

    def speech(self, speaker: str, text: str) -> None:
        with self._lock:
            if not self._line_is_open:
                if not (text := text.lstrip()):
                    return
                self._clear_status()
                typer.secho(f"{speaker}: ", fg="cyan", bold=True, nl=False)
                self._line_is_open = True
            typer.echo(_NOT_TEXT.sub(" ", text), nl=False)

    def status(self, text: str) -> None:
        """Shown on a terminal until something else is."""
        if sys.stdout.isatty():
            with self._lock:
                self.end_line()
                self._status = text
                typer.secho(text, dim=True, nl=False)

    def end_line(self) -> None:
        with self._lock:
            self._clear_status()
            if self._line_is_open:
                typer.echo()
                self._line_is_open = False

    def _clear_status(self) -> None:
        if self._status:
            typer.echo(f"\r{' ' * len(self._status)}\r", nl=False)
            self._status = ""
