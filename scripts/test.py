"""Installs what the tests need and runs them. Arguments go to pytest."""

import os
import sys

from environment import ROOT, install, run

install("postgres,mcp,embeddings,otel,local", "test", "lint")
os.chdir(ROOT)
run("pytest", "--numprocesses=2", "--dist=loadfile", "--no-loadscope-reorder", *sys.argv[1:])
