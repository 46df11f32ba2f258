"""What the names of image files say about their order, channels, depths and positions."""

import logging
import math
import os
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.readers.numbering import number_pattern, value_of

log = logging.getLogger("deeptrack_e2e")

# The word before a number, as Micro-Manager, MetaMorph, NIS-Elements, ZEN and Fiji write it.
_WORDS = {
    "T": "t|time|frame",
    "C": "c|ch|chan|channel|w",
    "Z": "z|slice|plane",
    "P": "s|p|m|xy|pos|position|fov|well|site",
}


def arrange(
    paths: list[Path], name: str, chosen: bool, movies: bool = False
) -> tuple[np.ndarray, str, list[str]]:
    """The files as an array, its axes, and any names of channels.

    Args:
        chosen: Whether the user picked these files, so that only named axes are told apart.
        movies: Whether each has frames of its own, so that no number need be time.
    """
    root = Path(os.path.commonpath([path.parent for path in paths]))
    named: dict[str, Path] = {}
    for path in paths:
        if (twin := named.setdefault(str(path.relative_to(root).with_suffix("")), path)) != path:
            raise InputError(f"{name} holds both {twin.name} and {path.name}; give one type as a quoted glob")
    number = number_pattern(list(named))
    series = _main_series(_in_order(list(named), number), name, number, movies)
    grids = [_grid(names, name, number, chosen, movies) for names in series]
    look_up: Any = np.frompyfunc(named.get, 1, 1)
    if len(grids) == 1:
        return look_up(grids[0][0]), grids[0][1], []
    patterns = [number.sub("*", names[-1]) for names in series]
    if len({(grid.shape, axes.replace("C", "?")) for grid, axes in grids}) > 1 or "C" in grids[0][1]:
        raise InputError(
            f"{name} holds more than one series ({', '.join(patterns)}); "
            f"give one as a quoted glob, such as '{root / patterns[0]}{paths[0].suffix}'"
        )
    return look_up(np.stack([grid for grid, _ in grids], -1)), grids[0][1] + "C", _distinctive(patterns)


def _in_order(names: list[str], number: re.Pattern[str]) -> list[str]:
    def key(name: str) -> list[Any]:
        return [value_of(part) if n % 2 else part.casefold() for n, part in enumerate(number.split(name))]

    return sorted(sorted(names), key=key)


def _main_series(names: list[str], source: str, number: re.Pattern[str], movies: bool) -> list[list[str]]:
    """The groups of names that differ only in their numbers, without stray files."""
    groups = defaultdict(list)
    for name in names:
        groups[number.sub("*", name).casefold()].append(name)
    # Cameras number the parts of a movie from the second on: a.tif, a_1.tif, a_2.tif.
    if movies and len(groups) == 2 and all(re.match(rf"{re.escape(names[0])}\D*\d", n) for n in names[1:]):
        return [names]
    longest = max(map(len, groups.values()))
    series = [group for group in groups.values() if len(group) > max(1, longest // 4)]
    kept = {name for group in series for name in group}
    if 2 * len(kept) < len(names):
        return [names]
    if strays := [name for name in names if name not in kept]:
        log.info("%s: left out %d images with other names, such as %s.", source, len(strays), strays[0])
    return series


def _grid(
    names: list[str], source: str, number: re.Pattern[str], chosen: bool, movies: bool
) -> tuple[np.ndarray, str]:
    """One series, with an axis for each number in its names that counts something other than time."""
    parts = [number.split(name) for name in names]
    if len({len(split) for split in parts}) > 1:
        return np.array(names, object), "T"
    fields = {n: [value_of(split[n]) for split in parts] for n in range(1, len(parts[0]), 2)}
    fields = {n: values for n, values in fields.items() if len(set(values)) > 1}
    letters = {n: _letter(parts[0][n - 1]) for n in fields}
    time = max(fields, key=lambda n: (letters[n] == "T", letters[n] == "?", len(set(fields[n]))), default=0)
    apart = [
        n for n, values in fields.items()
        if n != time and len(set(values)) < len(names) and letters[n] != "T"
        and (letters[n] != "?" or (not chosen and _counts_evenly(values, fields[time])))
    ]  # fmt: skip
    columns = defaultdict(list)
    for row, name in enumerate(names):
        columns[tuple(fields[n][row] for n in apart)].append(name)
    sizes = [len(set(fields[n])) for n in apart]
    if len(columns) != math.prod(sizes) or len({len(column) for column in columns.values()}) > 1:
        raise InputError(
            f"{source} has channels, depths or positions with unequal numbers of images; "
            "give one of them as a quoted glob"
        )
    grid = np.array([columns[key] for key in sorted(columns)], object).T.reshape(-1, *sizes)
    has_one_time = letters.get(time) in ("C", "P") and counts_time(names[0])
    first = letters.get(time, "T").replace("?", "T") if apart or movies or has_one_time else "T"
    axes = [first, *(letters[n] for n in apart)]
    return grid, "".join(axis if axes.count(axis) == 1 else "?" for axis in axes)


def counts_time(name: str) -> bool:
    """Whether a name has a number that it calls time."""
    return "T" in map(_letter, re.split(r"\d+", name)[:-1])


def _letter(before: str) -> str:
    found = (a for a, words in _WORDS.items() if re.search(rf"(?i)(?<![a-z])({words})[-_= ]?$", before))
    return next(found, "?")


def _counts_evenly(values: list[float], times: list[float]) -> bool:
    """Whether a number counts up from 0 or 1 once for every time, which the parts of a date seldom do."""
    count = len(set(values))
    return min(values) <= 1 and max(values) - min(values) < count and count * len(set(times)) == len(values)


def _distinctive(patterns: list[str]) -> list[str]:
    """Each pattern's words that not all of them have."""
    words = [re.findall(r"[^\W_]+", pattern) for pattern in patterns]
    shared = set(words[0]).intersection(*words)
    return ["_".join(w for w in own if w not in shared) or "_".join(own) for own in words]
