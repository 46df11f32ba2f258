"""What an analysis consists of."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import pandas as pd
from matplotlib.figure import Figure

from deeptrack_e2e.analysis.comparison import Measure
from deeptrack_e2e.experiment.drawing import Style
from deeptrack_e2e.experiment.sample import Sample


@dataclass(frozen=True)
class Finding:
    """Of one video: tables by name, the numbers that conditions are compared by, and remarks."""

    tables: dict[str, pd.DataFrame]
    measures: Sequence[Measure] = ()
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Plot:
    """The figure of the table with this `name`, for all videos together or for `each_video`."""

    name: str
    caption: str
    draw: Callable[[Figure, pd.DataFrame, Style], None]
    each_video: bool = False


@dataclass(frozen=True)
class Analysis:
    """It is run on every video if it `fits` any."""

    name: str
    title: str
    fits: Callable[[Sample], object]
    run: Callable[[Sample], Finding]
    plots: Sequence[Plot]
