"""Which of a file's axes is time, and which plane of the others is wanted."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.stack import Stack

log = logging.getLogger("deeptrack_e2e")

PROJECTIONS = ("max", "mean")
WHOLE_DEPTH = "all"
# An unnamed axis beside time that is shorter than this may well hold channels.
_FEWEST_SLICES = 5
# tifffile calls frames channels unless it is told otherwise. More than these, without names, are frames.
MOST_CHANNELS = 7
_COLOURS = ("red", "green", "blue", "alpha")
_NAMES = {"T": "time", "Z": "depth", "C": "channels", "P": "positions", "?": "an unnamed axis"}
_OPTIONS = {"P": "--position", "Z": "--z", "C": "--channel"}

Choice = int | str | None


@dataclass(frozen=True)
class Layout:
    """How a stack's planes make frames.

    Attributes:
        index: The chosen place on every axis of the stack.
        time, channels, depth: The numbers of the axes that frames, `Video.channels` and slices
            run along, or None.
        projection: How the slices make one image. None leaves them a volume.
        colour: The one colour that was chosen of an RGB plane, or None.
    """

    index: tuple[int, ...]
    time: int | None
    channels: int | None
    depth: int | None
    projection: str | None
    colour: int | None


def lay_out(stack: Stack, channel: Choice, z: Choice, position: Choice) -> Layout:
    """Apply the user's choices, and refuse to guess those that are missing."""
    chosen = {axis: c for axis, c in zip("PZC", (position, z, channel), strict=True) if c is not None}
    axes = {n: axis for n, axis in enumerate(stack.axes) if stack.sizes[n] > 1}
    axes, notice = _named(stack, axes, chosen)
    if open_axes := [axis for axis in axes.values() if axis not in "TZ" and axis not in chosen]:
        raise InputError(_ambiguity(stack, axes, open_axes))
    numbers = {axis: number for number, axis in axes.items()}
    index, colour = [0] * len(stack.axes), None
    if z == WHOLE_DEPTH and "Z" not in numbers:
        raise InputError(f"{stack.name} has no depth, so --z {z} doesn't apply")
    projection = str(z) if z in PROJECTIONS else None
    if z in (*PROJECTIONS, WHOLE_DEPTH):
        del chosen["Z"]
    for axis, choice in chosen.items():
        names = stack.channel_names if axis == "C" else ()
        if axis in numbers:
            index[numbers[axis]] = _place(stack, axis, choice, stack.sizes[numbers[axis]], names)
        elif axis == "C" and stack.colours >= 3:
            colour = _place(stack, axis, choice, stack.colours, _COLOURS[: stack.colours])
        else:
            _place(stack, axis, choice, 1, names)
    if notice:
        log.info("%s has %s", stack.name, notice)
    depth = None if "Z" in chosen else numbers.get("Z")
    return Layout(tuple(index), numbers.get("T"), numbers.get("C"), depth, projection, colour)


def _named(stack: Stack, axes: dict[int, str], chosen: dict[str, int | str]) -> tuple[dict[int, str], str]:
    """The long axes with time found among them, and what the user should be told about that."""
    present = list(axes.values())
    unnamed = [number for number, axis in axes.items() if axis == "?"]
    free = [number for number, axis in axes.items() if axis not in chosen]
    if (
        chosen.get("Z") == WHOLE_DEPTH
        and "Z" not in present
        and len(free) == 1
        and not stack.axes_are_certain
    ):
        # Programs call the axis of a lone stack all sorts of things, and the user has said what it is.
        return axes | {free[0]: "Z"}, ""
    if len(unnamed) == 1 and "T" not in present:
        return axes | {unnamed[0]: "T"}, ""
    if unnamed:
        absent = [axis for axis in "PTZC" if axis not in present and (axis == "T" or axis in chosen)]
        guessed = len(absent) < len(unnamed) and "Z" not in (*present, *absent)
        absent = sorted([*absent, *"Z" * guessed], key="PTZC".index)
        if len(absent) != len(unnamed) or (
            guessed and stack.sizes[unnamed[absent.index("Z")]] < _FEWEST_SLICES
        ):
            return axes, ""
        named = axes | dict(zip(unnamed, absent, strict=True))
        return named, f"unnamed axes, which are read as {_listed(stack, named)}."
    stand_in = "C" if present == ["C"] else "Z"
    if "T" in present or stand_in not in present or stand_in in chosen or stack.axes_are_certain:
        return axes, ""
    time = next(number for number, axis in axes.items() if axis == stand_in)
    if stand_in == "C" and (stack.channel_names or stack.sizes[time] <= MOST_CHANNELS):
        return axes, ""
    if any(axis not in chosen for axis in present if axis != stand_in):
        return axes | {time: "T"}, ""
    notice = f"{_listed(stack, {time: stand_in})} and no time axis, so that is read as time."
    return axes | {time: "T"}, notice + f" If it is one volume, give --z {WHOLE_DEPTH}." * (stand_in == "Z")


def _ambiguity(stack: Stack, axes: dict[int, str], open_axes: list[str]) -> str:
    found = f"{stack.name} has {_listed(stack, {number: stack.axes[number] for number in axes})}"
    if "?" in open_axes:
        return (
            f"{found}; say what is not time with --position, --z or --channel (axes in the order P, T, Z, C)"
            f", or give --z {WHOLE_DEPTH} for volumes"
        )
    advice = " and ".join(_OPTIONS[axis] for axis in open_axes)
    names = (
        f" (channels: {', '.join(stack.channel_names)})" if "C" in open_axes and stack.channel_names else ""
    )
    if "T" not in axes.values():
        found += " but one time"
    if set(axes.values()) == {"C"} and not names:
        names = ", or save it with a time axis if these are frames"
    return f"{found}; choose with {advice}, counting from 0{names}"


def _listed(stack: Stack, axes: dict[int, str]) -> str:
    *others, last = (f"{_NAMES[axis]} ({stack.sizes[number]})" for number, axis in axes.items())
    return f"{', '.join(others)} and {last}" if others else last


def _place(stack: Stack, axis: str, choice: int | str, size: int, names: Sequence[str]) -> int:
    """A number on an axis. Names are for channels, and may be numbers themselves, such as 488."""
    text, known = str(choice).casefold(), [name.casefold() for name in names]
    if text.isdecimal() and int(text) < size:
        return int(text)
    if known.count(text) == 1:
        return known.index(text)
    others = (*PROJECTIONS, WHOLE_DEPTH) if axis == "Z" and size > 1 else names
    allowed = ", ".join([f"0 to {size - 1}" if size > 1 else "only 0", *others])
    raise InputError(f"{stack.name} has no {_OPTIONS[axis]} {choice}; it has {allowed}")
