"""The numbers in the names of a series of files, and what they say of its frames' times."""

import re
from collections.abc import Sequence
from datetime import datetime

import numpy as np

from deeptrack_e2e.data.calibration import Calibration, seconds

_WHOLE = re.compile(r"(\d+)")
# Not the parts of a date or a version, which have several points.
_DECIMAL = re.compile(r"((?<!\d[.,])\d+[.,]\d+(?![.,]?\d)|\d+)")
_UNIT = re.compile(r"(?i)[-_ ]?(ms|msec|s|sec|min|h|hr)(?![a-z\d])")
_AFTER_TIME = re.compile(r"(?i)(?<![a-z])(t|time)[-_= ]?$")
_CLOCKS = {4: "%H%M", 6: "%H%M%S", 8: "%Y%m%d", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}


def number_pattern(names: Sequence[str]) -> re.Pattern[str]:
    """What a number is in these names: `t0.05` and `t0.4` have one each, but `a1.9` and `a1.10` have two."""
    splits = [_DECIMAL.split(name) for name in names]
    columns: dict[tuple[int, int], list[str]] = {}
    timed = set()
    for split in splits:
        for n in range(1, len(split), 2):
            columns.setdefault((len(split), n), []).append(split[n])
            if _AFTER_TIME.search(split[n - 1]) or _UNIT.match(split[n + 1]):
                timed.add((len(split), n))
    return _DECIMAL if any(_are_decimals(c, key in timed) for key, c in columns.items()) else _WHOLE


def _are_decimals(numbers: list[str], timed: bool) -> bool:
    fractions = [number.replace(",", ".").partition(".")[2] for number in set(numbers)]
    if len({len(fraction) for fraction in fractions}) == 1:
        return timed and len(fractions) > 1 and bool(fractions[0])
    # With digits of varying number, only a counter ends in 0, and only a fraction starts with it.
    long = [fraction for fraction in fractions if len(fraction) > 1]
    return any(digits[0] == "0" for digits in long) or not any(digits[-1] == "0" for digits in long)


def value_of(number: str) -> float:
    """Whole numbers stay exact, however long."""
    return int(number) if number.isdecimal() else float(number.replace(",", "."))


def timed_by_names(calibration: Calibration, names: Sequence[str]) -> Calibration:
    """With the times that a number in the names gives, so that a missing file leaves a gap."""
    pattern = number_pattern(names)
    splits = [pattern.split(name) for name in names]
    if len({len(split) for split in splits}) > 1:
        return calibration
    fields = {n: [split[n] for split in splits] for n in range(1, len(splits[0]), 2)}
    values = {n: np.array([value_of(number) for number in field], float) for n, field in fields.items()}
    varying = [n for n in fields if np.ptp(values[n])]
    if not varying or any(np.diff(values[n]).min() <= 0 for n in varying):
        return calibration
    for n in varying:
        units = {unit and unit[1].lower() for unit in (_UNIT.match(split[n + 1]) for split in splits)}
        if len(units) == 1 and (second := seconds(1, units.pop())):
            return calibration.with_times(range(len(names)), (values[n] - values[n][0]) * second, "the names")
    readings = (values[varying[0]], *_as_clock(fields[varying[0]]))
    return calibration.with_counts(min(readings, key=_unevenness))


def _as_clock(numbers: list[str]) -> list[np.ndarray]:
    """The seconds that these would be as times of day or as dates, if they can be."""
    try:
        moments = [datetime.strptime(number, _CLOCKS[len(number)]) for number in numbers]
    except KeyError, ValueError:
        return []
    return [np.array([(moment - moments[0]).total_seconds() for moment in moments])]


def _unevenness(values: np.ndarray) -> float:
    steps = np.diff(values)
    return round(float(np.ptp(steps) / np.median(steps)), 6)
