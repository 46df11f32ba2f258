"""Chooses the analyses, runs them on every video, and compares the conditions."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace

import pandas as pd
from tqdm import tqdm

from deeptrack_e2e.analysis.comparison import COMPARED, Measure, compare
from deeptrack_e2e.analysis.paths import Paths
from deeptrack_e2e.analysis.photometry import aperture_for
from deeptrack_e2e.analysis.pixels import reopened
from deeptrack_e2e.analysis.sizes import SizeUnit
from deeptrack_e2e.errors import InputError, check_choice
from deeptrack_e2e.experiment import cells, colloids, colours, molecules, motors, overview, spots
from deeptrack_e2e.experiment.drawing import Style
from deeptrack_e2e.experiment.inputs import Input
from deeptrack_e2e.experiment.parts import Analysis
from deeptrack_e2e.experiment.sample import Options, Sample

ANALYSES = {
    each.name: each
    for module in (colloids, molecules, spots, colours, cells, motors, overview)
    for each in module.ANALYSES
}
# An option that only one analysis uses asks for that analysis.
_ASKING = {
    "depth_of_field": "states",
    "states": "states",
    "bleach_time": "residence",
    "aperture": "photometry",
    "bead_radius": "moduli",
    "beads": "together",
    "distance": "together",
    "nucleus": "intensities",
}


@dataclass(frozen=True)
class Section:
    """One analysis of all the videos: its tables, and (video, text) of its remarks."""

    analysis: Analysis
    tables: dict[str, pd.DataFrame]
    measures: list[tuple[Input, Measure]]
    notes: list[tuple[str, str]]


@dataclass(frozen=True)
class Results:
    """`videos` has one row a video and measure, and `conditions` one row a condition and measure."""

    samples: list[Sample]
    sections: list[Section]
    videos: pd.DataFrame
    conditions: pd.DataFrame
    style: Style


def analyze(inputs: Sequence[Input], options: Options) -> Results:
    """The first input's condition is the reference."""
    for name in (*options.add, *options.only):
        check_choice("an analysis", name, ANALYSES)
    samples = [_load(source, options) for source in inputs]
    style = _style(samples)
    asked = {name for option, name in _ASKING.items() if getattr(options, option) is not None}
    asked |= {"together"} if any(source.partner for source in inputs) else set()
    asked = {*options.add, *(options.only or asked)}
    sections = []
    for name, analysis in tqdm(ANALYSES.items(), "Analysing", leave=False, disable=None):
        if name in asked or (not options.only and any(len(s.tracks) and analysis.fits(s) for s in samples)):
            if name == "photometry" and options.aperture is None:
                _share_aperture(samples)
            sections.append(_section(analysis, samples, name in asked))
    return Results(samples, sections, *_compared(sections, style.conditions), style)


def _load(source: Input, options: Options) -> Sample:
    with _about(source):
        return Sample(source, options)


@contextmanager
def _about(source: Input) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(
            str(error) if source.path.name in str(error) else f"{source.path}: {error}"
        ) from error


def _style(samples: list[Sample]) -> Style:
    if not (present := [sample for sample in samples if len(sample.tracks)]):
        raise InputError(
            "no tracks pass the filters" if any(len(s.whole) for s in samples) else "there are no tracks"
        )
    units = {(each.units.length, each.units.time): each.source.path for each in present}
    if len(units) > 1:
        said = " but ".join(
            f"{path} is in {length} and {time}" for (length, time), path in list(units.items())[:2]
        )
        raise InputError(f"{said}; give --pixel-size and --interval, or those columns in --conditions")
    axes = {Paths.of(each.whole, each.units).dimensions: each.source.path for each in present}
    if len(axes) > 1:
        raise InputError(
            f"{axes[3]} is in 3D but {axes[2]} is in 2D, or has no voxel depth; analyze them apart, "
            "or give --voxel-depth"
        )
    conditions = list(dict.fromkeys(sample.source.condition for sample in samples))
    return Style(conditions, *next(iter(units)), SizeUnit.of(present[0].whole, present[0].units))


def _share_aperture(samples: list[Sample]) -> None:
    """Intensities can only be compared in one aperture, so every video gets the widest that any needs."""
    radii = []
    for sample in samples:
        with suppress(InputError), reopened(sample.seen, sample.video) as video:
            radii.append(aperture_for(sample.seen, video))
    for sample in samples:
        sample.options = replace(sample.options, aperture=max(radii, default=None))


def _section(analysis: Analysis, samples: list[Sample], asked: bool) -> Section:
    """A video that can't have it gets a remark. If none can and it was `asked` for, that is an error."""
    tables, measures, notes, errors = defaultdict(list), [], [], []
    for sample in samples:
        source, units = sample.source, {"length_unit": sample.units.length, "time_unit": sample.units.time}
        try:
            if not len(sample.tracks):
                raise InputError("there are no tracks")
            found = analysis.run(sample)
        except InputError as error:
            errors.append(error)
            notes.append((source.name, f"Left out: {error}."))
            continue
        for name, table in found.tables.items():
            labels = pd.DataFrame({"video": source.name, "condition": source.condition}, table.index)
            # The summary names its units in its columns.
            tables[name].append(
                pd.concat([labels, table], axis=1).assign(**units if name != "summary" else {})
            )
        measures += [(source, measure) for measure in found.measures]
        notes += [(source.name, note) for note in found.notes]
    if asked and len(errors) == len(samples):
        raise errors[0]
    whole = {
        name: pd.concat([t for t in each if len(t)] or each, ignore_index=True)
        for name, each in tables.items()
    }
    return Section(analysis, whole, measures, notes)


def _compared(sections: list[Section], conditions: Sequence[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    rows = []
    groups: dict[tuple[str, str], dict[str, list[Measure]]] = defaultdict(
        lambda: {name: [] for name in conditions}
    )
    for source, measure in (each for section in sections for each in section.measures):
        rows.append((source.name, source.condition, measure.name, measure.unit, measure.value))
        groups[measure.name, measure.unit][source.condition].append(measure)
    compared = [
        {"measure": name, "unit": unit} | row
        for (name, unit), each in groups.items()
        for row in compare(each)
    ]
    columns = ["measure", "unit", *COMPARED]
    return pd.DataFrame(rows, columns=["video", "condition", "measure", "unit", "value"]), pd.DataFrame(
        compared, columns=columns
    )
