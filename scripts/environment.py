"""Sets up `.venv` in the checkout, with the versions in requirements.lock."""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
PROGRAMS = VENV / ("Scripts" if os.name == "nt" else "bin")


def install(extras: str, *groups: str) -> None:
    """Does nothing if the same was installed before."""
    if sys.version_info < (3, 11):  # noqa: UP036 - this is what tells an older Python
        sys.exit("OpenGameAgent needs Python 3.11 or newer.")
    import tomllib

    project = (ROOT / "pyproject.toml").read_text(encoding="utf-8")
    lock = (ROOT / "requirements.lock").read_text(encoding="utf-8")
    wanted = hashlib.sha256(repr((extras, groups, project, lock)).encode()).hexdigest()
    stamp = VENV / f"installed-{wanted[:16]}"
    if stamp.exists():
        return
    print(f"Installing into {VENV} (only the first time)...", file=sys.stderr)
    if not (VENV / "pyvenv.cfg").exists():
        venv.create(VENV, with_pip=True)
    tools = [
        name for group in groups for name in tomllib.loads(project)["dependency-groups"][group]
    ]
    pip = [PROGRAMS / "python", "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    if subprocess.call([*pip, "-c", "requirements.lock", "-e", f".[{extras}]", *tools], cwd=ROOT):
        sys.exit("The installation failed; pip's message is above.")
    stamp.touch()


def run(program: str, *arguments: str) -> None:
    """Hands this process over to a program of the environment."""
    os.environ["PATH"] = f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}"
    command = [str(PROGRAMS / program), *arguments]
    if os.name == "nt":  # There, exec would return to the shell while the program still runs.
        sys.exit(subprocess.call(command))
    os.execv(command[0], command)
