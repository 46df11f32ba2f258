"""What `predict` and `link` write for one input, and what they say about it."""

import logging
import os
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from deeptrack_e2e.cli.extras import Extras, beside
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.atomic import atomic, check_output
from deeptrack_e2e.io.suffixes import TIFFS

if TYPE_CHECKING:
    from deeptrack_e2e.tracks import Tracks

log = logging.getLogger("deeptrack_e2e")
_OPTIONS = ("diameter", "polarity", "search_range", "memory", "threshold", "similarity", "tracking_range")


@dataclass(frozen=True)
class Result:
    """Where one input's tracks go, and what goes with them."""

    tracks: Path
    format: str | None = None
    masks: Path | None = None
    extras: Extras = Extras()  # noqa: RUF009

    def check(self, inputs: Sequence[Path]) -> None:
        """Refuse, before any work, what can't be written."""
        from deeptrack_e2e.io.formats import check_tracks_output

        check_tracks_output(self.tracks, inputs, self.format)
        self.extras.check(self.tracks, inputs)
        if self.masks:
            check_output(self.masks, inputs)
            if self.masks.suffix.lower() not in TIFFS[:2]:
                raise InputError(f"{self.masks} must end in .tif, the format that masks are written in")

    def finished(self, request: dict[str, Any]) -> dict[str, Any] | None:
        """The settings of an earlier run of the same request, if all that it wrote is still there."""
        from deeptrack_e2e.io.formats import load_settings

        others = [*(beside(self.tracks, name) for name in self.extras.wanted), *filter(None, [self.masks])]
        try:
            settings, written = load_settings(self.tracks), self.tracks.stat().st_mtime_ns
            whole = all(path.stat().st_mtime_ns >= written for path in others)
        except InputError, OSError:
            return None
        return settings if whole and settings.get("request") == request else None

    def write(self, tracks: Tracks, video: Path | None, **record: Any) -> dict[str, Any]:
        """Write everything, and return their settings."""
        record |= {"tracks": tracks.count, "points": len(tracks)}
        record |= {"masks": os.path.abspath(self.masks)} if self.masks else {}
        tracks = replace(tracks, settings=tracks.settings | record)
        _say_what_was_used(tracks)
        # A full disk must not leave a new table beside old masks.
        with atomic(self.masks) if self.masks else nullcontext() as scratch:
            if scratch:
                tracks.save_masks(scratch)
            tracks.save(self.tracks, self.format)
        log.info("Wrote %d tracks of %d points to %s", record["tracks"], len(tracks), self.tracks)
        if self.masks:
            self.masks.touch()
            log.info("Wrote the masks to %s", self.masks)
        self.extras.write(tracks, self.tracks, video)
        return tracks.settings


def _say_what_was_used(tracks: Tracks) -> None:
    """In the terms of the options that would override it."""
    used = tracks.settings
    if "calibration" in used:
        log.info("%s", used["calibration"])
    if used.get("glow"):
        log.info(
            "Used the spots inside glowing bodies. For the bodies, give their --diameter or --model cells."
        )
    if len(tracks) and "memory" in used:
        options = [
            f"--{name.replace('_', '-')} {_short(used[name])}"
            for name in _OPTIONS
            if used.get(name) is not None
        ]
        measured = [f"{name} {_short(used[name])}" for name in ("noise", "step") if name in used]
        log.info("Used %s (%s px a frame)", " ".join(options), ", ".join(measured))


def _short(value: Any) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value)
