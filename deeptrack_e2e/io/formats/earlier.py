"""Whether a new result may take the place of what is already on disk."""

import hashlib
import os
from glob import glob
from pathlib import Path
from typing import Any

from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.formats.files import load_settings, was_changed
from deeptrack_e2e.io.suffixes import TABLES, is_glob

type Settings = dict[str, Any]

REMEDY = "choose another name, or give --overwrite to replace it"
_PIECES, _PIECE_BYTES = 64, 2**17
# Results may be written into a folder of frames, and don't make it another video.
_NOT_FRAMES = (*TABLES, ".json", ".xml", ".parquet", ".html", ".mp4", ".masks.tif", ".preview.png", ".db")


def check_replaceable(path: Path, new: Settings) -> None:
    """Refuse to replace tracks or masks, unless the result with the record `new` makes them needless.

    Args:
        new: At least `source`. Before the work, what is not yet known is left out.
    """
    if loss := what_is_lost(path, new):
        raise InputError(f"{path} {loss}; {REMEDY}")


def what_is_lost(path: Path, new: Settings) -> str | None:
    """Why `path` should stay, in words that follow its name, or None if it can go."""
    if not (any(path.iterdir()) if path.is_dir() else path.exists() and path.stat().st_size):
        return None
    try:
        earlier = load_settings(path)
    except InputError:
        earlier = {}
    if not earlier:
        return "exists, and has no record of what made it"
    if other := other_input(earlier, new):
        return other
    done = earlier.get("corrections", [])
    if done != new.get("corrections", [])[: len(done)]:
        return "has corrections that would be lost (to add to them, edit that file)"
    return "was changed after it was written" if was_changed(path) else None


def other_input(earlier: Settings, new: Settings) -> str | None:
    """How an earlier result is of something that the new one leaves out, or None."""
    for key in ("source", "images"):
        name = earlier.get(key)
        if (name or key == "source") and not _same_content(earlier, new, key):
            if name and name == new.get(key):
                return f"is the result of {name} before that was changed"
            return f"is the result of {name or 'another input'}"
    if "selection" not in new:
        return None
    before, now = earlier.get("selection") or {}, new["selection"] or {}
    for option in sorted((before | now).keys() - {"frames"}):
        # A trial on a box may give way to the whole frame.
        was_trial = option == "roi" and option not in now and not os.path.isabs(before[option])
        if before.get(option) != now.get(option) and not was_trial:
            return f"is the result of {_given(option, before)}"
    if "frames" in now and "frames" in earlier:
        wanted, frames = range(*map(int, now["frames"].split(":"))), range(*earlier["frames"])
        if not all(number in wanted for number in (*frames[:2], *frames[-1:])):
            return f"is the result of {_given('frames', before)}"
    return None


def with_checksums(settings: Settings) -> Settings:
    """A record that also says what its inputs held, so that they are known after a move or a change."""
    sums = {key: checksum(name) for key in ("source", "images") if (name := settings.get(key))}
    return settings | {"checksums": sums}


def checksum(source: str) -> str | None:
    """Of 8 MB from all over a file, a folder or the files of a pattern. None if there are none."""
    path = Path(source)
    if path.is_file():
        files = [path]
    else:
        found = map(Path, glob(source)) if is_glob(path) else path.rglob("*")
        files = sorted(f for f in found if f.name[0] != "." and not f.name.lower().endswith(_NOT_FRAMES))
    files = list(filter(Path.is_file, files[:: len(files) // _PIECES + 1]))
    digest = hashlib.sha256()
    for name in files:
        size = name.stat().st_size
        digest.update(b"%d," % size)
        with name.open("rb") as file:
            for start in range(0, size, max(_PIECE_BYTES, size * len(files) // _PIECES)):
                file.seek(start)
                digest.update(file.read(_PIECE_BYTES))
    return digest.hexdigest()[:16] if files else None


def _same_content(earlier: Settings, new: Settings, key: str) -> bool:
    names: list[Any] = [settings.get(key) for settings in (earlier, new)]
    before, now = (settings.get("checksums", {}).get(key) for settings in (earlier, new))
    if not all(names) or (names[0] == names[1] and not (before and now)):
        return names[0] == names[1]
    before, now = before or checksum(names[0]), now or checksum(names[1])
    return before is not None and before == now


def _given(option: str, selection: Settings) -> str:
    return f"--{option} {selection[option]}" if option in selection else f"a run without --{option}"
