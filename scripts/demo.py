"""Installs what the demo needs and runs it. Arguments go to `opengameagent demo`."""

import sys

from environment import install, run

install("local")
run("opengameagent", "demo", *sys.argv[1:])
