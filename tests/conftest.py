import logging
import os
import signal

import browsers
import numpy as np
import pytest
from click.testing import CliRunner
from family import as_cells, as_spots

from deeptrack_e2e.cli.main import main
from deeptrack_e2e.tracks import Tracks

# A shell starts a background job deaf to Ctrl-C, which some tests press.
signal.signal(signal.SIGINT, signal.default_int_handler)
if "PYTEST_XDIST_WORKER" in os.environ:
    # The workers already fill the cores, and TensorFlow's idle threads would spin on them.
    os.environ.update(TF_NUM_INTRAOP_THREADS="1", TF_NUM_INTEROP_THREADS="1", OMP_NUM_THREADS="1")


@pytest.fixture(autouse=True)
def _private_cache(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs `e2e-track` in an empty folder."""
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def notices(caplog, monkeypatch):
    log = logging.getLogger("deeptrack_e2e")
    monkeypatch.setattr(log, "handlers", [caplog.handler])
    monkeypatch.setattr(log, "propagate", False)
    caplog.set_level(logging.INFO, log.name)
    return caplog


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request, tmp_path_factory):
    with getattr(browsers, request.param)(tmp_path_factory.mktemp("downloads")) as new_tab:
        yield new_tab


@pytest.fixture
def show(browser, tmp_path):
    """Opens tracks or a saved page, in place of the last. Any error fails the test."""
    tab = browser()

    def show(source, video=None, **keywords):
        path = tmp_path / "page.html" if isinstance(source, Tracks) else tmp_path / source
        if isinstance(source, Tracks):
            source.save_report(path, video, **keywords)
        tab.open(path)
        tab.ask("0")
        return tab

    yield show
    tab.close()
    assert not tab.faults


@pytest.fixture
def cells():
    return as_cells()


@pytest.fixture
def spots():
    return as_spots()


@pytest.fixture(scope="session")
def draw():
    """Draws Gaussian spots at positions (T, n, 2), independently of the package's simulators."""

    def draw(positions, shape=(48, 64), width=1.6, contrast=20.0, seed=0):
        positions = np.asarray(positions, float)
        y, x = np.indices(shape)[..., None, None] - np.moveaxis(positions, -1, 0)[:, None, None]
        spots = np.nansum(contrast * np.exp(-(y**2 + x**2) / (2 * width**2)), axis=-1)
        return (
            100
            + np.moveaxis(spots, -1, 0)
            + np.random.default_rng(seed).normal(size=(len(positions), *shape))
        )

    return draw


@pytest.fixture(scope="session")
def paths():
    """Three spots that drift apart, as (T, 3, 2)."""
    starts, velocities = (
        np.array([[10.3, 12.6], [36.2, 20.1], [22.7, 50.4]]),
        [[0.4, 1], [-0.2, -0.8], [1, 0.3]],
    )
    return starts + np.arange(12)[:, None, None] * np.array(velocities)


@pytest.fixture(scope="session")
def clip(draw, paths):
    return (draw(paths, contrast=35) * 3 - 260).round().astype("uint8")
