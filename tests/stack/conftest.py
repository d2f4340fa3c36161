import os

import pytest

from tests.stack.services import Stack

# `make test-stack` installs the services and sets this.
collect_ignore_glob = [] if "STACK_TOOLS" in os.environ else ["test_*.py"]


@pytest.fixture
def stack(tmp_path):
    with Stack(tmp_path) as started:
        yield started
