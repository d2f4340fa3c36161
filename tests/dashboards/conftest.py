import re
import shutil
import subprocess
from contextlib import contextmanager

import pytest

from tests.support import STRESSWATCH, stresswatch
from warehouse.store import Store


@pytest.fixture(scope="session")
def demo_copy(tmp_path_factory):
    """Makes a folder that holds the demo's store. The demo itself runs once."""
    original = tmp_path_factory.mktemp("demo")
    stresswatch("demo", "--no-serve", "--data", original)
    return lambda: shutil.copytree(original, tmp_path_factory.mktemp("copy") / "data", symlinks=True)


@pytest.fixture(scope="module")
def demo_store(demo_copy):
    with Store(demo_copy()) as opened:
        yield opened


@pytest.fixture(scope="session")
def serving():
    """Runs a command that serves the console, gives its address, and checks that it stops cleanly."""

    @contextmanager
    def serve(*arguments, **options):
        command = [STRESSWATCH, *map(str, arguments), "--port", "0"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options) as process:
            try:
                said = ""
                while not (address := re.search(r"http://[\d.]+:\d+", said)):
                    line = process.stderr.readline()
                    assert line, said
                    said += line
                yield address[0]
            finally:
                process.terminate()
                rest = process.stderr.read()
        assert process.returncode == 0 and "Traceback" not in rest, rest

    return serve
