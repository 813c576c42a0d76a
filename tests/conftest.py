import functools
import importlib.util
import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

os.environ.setdefault("MPLBACKEND", "agg")
os.environ.setdefault("SCIPY_ARRAY_API", "1")  # or scikit-learn skips one of its checks

settings.register_profile(
    "quick", max_examples=30, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.register_profile(
    "thorough",
    settings.get_profile("quick"),
    max_examples=int(os.environ.get("ICPATH_EXAMPLES", "1500")),
    derandomize=False,
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def lacking():
    """Skip for want of a program, unless everything is meant to be there."""

    def skip(reason):
        (pytest.fail if os.environ.get("ICPATH_REQUIRE_ALL") else pytest.skip)(reason)

    return skip


@pytest.fixture(scope="session")
def java(lacking):
    if not shutil.which("java"):
        lacking("there is no Java")


@pytest.fixture(scope="session")
def jpmml(java, lacking):
    """A function of a document, which gives its evaluator. Java has a process of its own, on loopback."""
    if not importlib.util.find_spec("jpmml_evaluator"):
        lacking("jpmml-evaluator is not installed")
    from jpmml_evaluator import make_evaluator
    from jpmml_evaluator.py4j import Py4JBackend

    yield functools.partial(make_evaluator, backend=Py4JBackend())
    Py4JBackend.destroyGateway()


@pytest.fixture(scope="module")
def browser(lacking):
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if program is None:
        lacking("there is no Chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=program, args=["--disable-background-networking", "--disable-component-update"]
        )


@pytest.fixture
def data_folder():
    if not os.environ.get("ICPATH_DATA"):
        pytest.skip("ICPATH_DATA does not name the folder of benchmark data sets")
    return Path(os.environ["ICPATH_DATA"])


@pytest.fixture
def command(capfd, tmp_path, monkeypatch):
    """Run the command line in a folder of its own. It must succeed, unless `fails` says what it must say."""
    from icpath.cli.main import run

    monkeypatch.chdir(tmp_path)

    def call(*arguments, fails=None):
        status = run(list(map(str, arguments)))
        out, err = capfd.readouterr()
        if fails is None:
            assert status == 0, err
        else:
            assert status != 0
            assert err.splitlines()[-1].startswith("error: ") and "This is a bug" not in err
            assert fails in err.splitlines()[-1]
        return SimpleNamespace(out=out, err=err)

    return call
