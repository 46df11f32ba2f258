"""What `predict` and `link` write for one input, and what they say about it."""

import logging
import os
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from deeptrack_e2e.cli.extras import Extras, beside
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.atomic import atomic, check_output
from deeptrack_e2e.io.suffixes import FORMATS, TABLES, TIFFS

if TYPE_CHECKING:
    from deeptrack_e2e.tracks import Tracks

log = logging.getLogger("deeptrack_e2e")
_OPTIONS = ("diameter", "polarity", "search_range", "memory", "threshold", "similarity", "tracking_range")
_SELECTION = ("channel", "z", "position", "frames", "roi")

overwrite_option = click.option(
    "--overwrite", is_flag=True, help="Replace a result of another input or selection, or a corrected one."
)


@dataclass(frozen=True)
class Result:
    """Where one input's tracks go, and what goes with them."""

    tracks: Path
    format: str | None = None
    masks: Path | None = None
    extras: Extras = Extras()  # noqa: RUF009
    overwrite: bool = False

    def check(self, inputs: Sequence[Path]) -> None:
        """Refuse, before any work, what can't be written."""
        from deeptrack_e2e.io.formats import check_tracks_output

        check_tracks_output(self.tracks, inputs, self.format)
        self._all_extras().check(self.tracks, inputs)
        if self.masks:
            check_output(self.masks, inputs)
            if self.masks.suffix.lower() not in TIFFS[:2]:
                raise InputError(f"{self.masks} must end in .tif, the format that masks are written in")

    def guard(self, record: dict[str, Any]) -> None:
        """Refuse to replace anything that the result with this record doesn't make needless."""
        from deeptrack_e2e.io.formats.earlier import REMEDY, check_replaceable, other_input

        if self.overwrite:
            return
        for path in filter(None, (self.tracks, self.masks)):
            check_replaceable(path, record)
        for path in filter(Path.exists, (beside(self.tracks, name) for name in self.extras.wanted)):
            for namesake in self._namesakes():
                if (earlier := _record_of(namesake)) and (other := other_input(earlier, record)):
                    raise InputError(f"{path} goes with {namesake}, which {other}; {REMEDY}")

    def guard_input(self, source: Path, options: dict[str, Any]) -> None:
        """`guard`, before the work, by the input and the options of `predict` or `link`."""
        from deeptrack_e2e.io.formats.earlier import with_checksums
        from deeptrack_e2e.io.video import open_video

        outputs = [self.tracks, self.masks, *(beside(self.tracks, name) for name in self.extras.wanted)]
        if self.overwrite or not any(path and path.exists() for path in outputs):
            return
        images = options.get("images")
        record = {"source": os.path.abspath(source), "images": images and os.path.abspath(images)}
        # An input that can't be opened gets its own message, and replaces nothing.
        try:
            record = with_checksums(record)
            if source.suffix.lower() not in TABLES:
                with open_video(images or source, **{name: options[name] for name in _SELECTION}) as video:
                    record["selection"] = video.selection
        except InputError, OSError:
            return
        self.guard(record)

    def finished(self, request: dict[str, Any]) -> dict[str, Any] | None:
        """The settings of an earlier run of the same request, if all that it wrote is still there."""
        from deeptrack_e2e.io.formats.record import was_cut

        others = [*(beside(self.tracks, name) for name in self.extras.wanted), *filter(None, [self.masks])]
        settings = _record_of(self.tracks)
        with suppress(InputError, OSError):
            written = self.tracks.stat().st_mtime_ns
            whole = all(path.stat().st_mtime_ns >= written for path in others) and not was_cut(self.tracks)
            return settings if whole and settings.get("request") == request else None
        return None

    def write(self, tracks: Tracks, video: Path | None, **record: Any) -> dict[str, Any]:
        """Write what was just tracked, say what was used for it, and return its settings."""
        from deeptrack_e2e.io.formats.earlier import with_checksums

        tracks = replace(tracks, settings=with_checksums(tracks.settings | record))
        _say_what_was_used(tracks)
        return self.save(tracks, video)

    def save(self, tracks: Tracks, video: Path | None) -> dict[str, Any]:
        """Write the tracks, and leave nothing beside them that is of the ones that they replace."""
        record = {key: value for key, value in tracks.settings.items() if key != "masks"}
        self.guard(record)
        extras, stale = self._all_extras(), self._earlier_masks(record)
        masks = self.masks or (stale if tracks.masks is not None else None)
        record |= {"tracks": tracks.count, "points": len(tracks)}
        tracks = replace(tracks, settings=record | ({"masks": os.path.abspath(masks)} if masks else {}))
        # A full disk must not leave a new table beside old masks.
        with atomic(masks) if masks else nullcontext() as scratch:
            if scratch:
                tracks.save_masks(scratch)
            tracks.save(self.tracks, self.format)
        log.info("Wrote %d tracks of %d points to %s", record["tracks"], len(tracks), self.tracks)
        if masks:
            masks.touch()
            log.info("Wrote the masks to %s", masks)
        if stale and not (masks and stale.samefile(masks)):
            stale.unlink()
            log.info("Removed %s, the masks of the tracks that were replaced", stale)
        for name in extras.wanted:
            beside(self.tracks, name).unlink(missing_ok=True)
        extras.write(tracks, self.tracks, video)
        return tracks.settings

    def _all_extras(self) -> Extras:
        """Those that were asked for, and those of the result that is replaced."""
        return self.extras.with_existing(self.tracks) if self.tracks.exists() else self.extras

    def _earlier_masks(self, new: dict[str, Any]) -> Path | None:
        """NAME.masks.tif, if it was written with the result that is replaced and has no other use."""
        from deeptrack_e2e.io.formats.files import was_changed

        path, earlier = beside(self.tracks, "masks"), _record_of(self.tracks)
        if not earlier or _record_of(path) != earlier or was_changed(path):
            return None
        users = [
            *(new.get(key) for key in ("source", "images")),
            *(_record_of(other).get("masks") for other in self._namesakes()),
        ]
        return None if any(name and os.path.exists(name) and path.samefile(name) for name in users) else path

    def _namesakes(self) -> list[Path]:
        """Results in other formats, whose extras have the same names."""
        stem = str(beside(self.tracks, "masks")).removesuffix(".masks.tif")
        names = (Path(f"{stem}{middle}{ending}") for middle in ("", ".tracks") for ending in FORMATS.values())
        return [path for path in names if path.exists() and path.name != self.tracks.name]


def _record_of(path: Path) -> dict[str, Any]:
    from deeptrack_e2e.io.formats import load_settings

    with suppress(InputError, OSError):
        return load_settings(path)
    return {}


def _say_what_was_used(tracks: Tracks) -> None:
    """In the terms of the options that would override it."""
    used = tracks.settings
    if "calibration" in used:
        log.info("%s", used["calibration"])
    if len(tracks) and "memory" in used:
        unit, scale = "px", 1.0
        if used.get("table_unit"):
            unit, scale = used["table_unit"][0], used["pixel_size"] / used["table_unit"][1]
        elif used.get("position_unit"):
            unit = used["position_unit"]
        used = used | {name: used[name] * scale for name in ("search_range", "step") if used.get(name)}
        if is_still := tracks.columns["frame"].min() == tracks.columns["frame"].max():
            used = {name: used.get(name) for name in ("diameter", "polarity", "threshold")}
        options = [
            f"--{name.replace('_', '-')} {_short(used[name])}"
            for name in _OPTIONS
            if used.get(name) is not None
        ]
        measured = [f"{name} {_short(used[name])}" for name in ("noise", "step") if name in used]
        log.info(
            "Used %s%s", " ".join(options), "" if is_still else f" ({', '.join(measured)} {unit} a frame)"
        )


def _short(value: Any) -> str:
    return f"{float(f'{value:.3g}'):g}" if isinstance(value, float) else str(value)
