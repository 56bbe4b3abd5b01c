"""Outside programs that some tests need."""

import os
import shutil

import pytest


def missing(reason):
    """Skips the test, except in CI, which installs everything."""
    if os.environ.get("OGA_REQUIRE_ALL"):
        pytest.fail(reason)
    pytest.skip(reason)


def require(program):
    return shutil.which(program) or missing(f"{program} is not installed")
