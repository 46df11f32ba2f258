"""What the tests of the report's page share."""

import numpy as np
import pytest
from colonies import SHAPE

from deeptrack_e2e.tracks import Tracks

chromium_only = pytest.mark.parametrize("browser", ["chromium"], indirect=True)


def ramp(frames=12):
    """A video in which each frame is brighter than the last, with a spot at y = 50, x = 90."""
    video = np.ones((frames, *SHAPE)) * np.arange(frames)[:, None, None]
    video[:, 48:53, 88:93] = frames
    return video


def swarm(frames, count):
    rng = np.random.default_rng(0)
    frame, particle = np.indices((frames, count)).reshape(2, -1)
    y, x = (
        (rng.uniform(100, 400, (count, 2)) + rng.normal(size=(frames, count, 2)).cumsum(0) / 2)
        .reshape(-1, 2)
        .T
    )
    doubt = rng.beta(30, 0.3, len(frame))
    return Tracks({"frame": frame, "particle": particle + 1, "y": y, "x": x, "link_score": doubt})
