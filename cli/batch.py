"""The bookkeeping of `predict` on many videos: names, reruns and the closing table."""

import hashlib
import json
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from glob import glob
from pathlib import Path
from statistics import median
from typing import Any

from deeptrack_e2e._version import __version__
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.io.suffixes import is_glob, stem_of
from deeptrack_e2e.runtime import registry

# An estimate stands out if it is this factor away from the batch's median.
_FACTORS = {"objects": 4, "diameter": 1.4, "noise": 2, "contrast": 2, "step": 2}
_FEWEST_TO_COMPARE = 3


def paths_in(folder: Path, videos: tuple[Path, ...], ending: str) -> list[Path]:
    """NAME + `ending` for each video, in a folder that is made if need be."""
    paths = [folder / f"{stem_of(video)}{ending}" for video in videos]
    if len({str(path).casefold() for path in paths}) < len(paths):
        raise InputError(
            "two videos have one name, so their tracks would overwrite each other; run them apart"
        )
    if folder.is_file() or (folder.suffix.lower() in (".csv", ".parquet", ".tif") and not folder.is_dir()):
        raise InputError(f"with several videos, outputs go to a folder; got {folder}")
    folder.mkdir(parents=True, exist_ok=True)
    return paths


def without_own_masks(videos: tuple[Path, ...]) -> tuple[Path, ...]:
    """On a second run, `*.tif` also names the masks that the first one wrote."""
    masks = {f"{stem_of(video)}.masks.tif" for video in videos}
    return tuple(video for video in videos if video.name not in masks)


def expanded(word: str) -> list[str]:
    """Where no shell does it: the files that a pattern names, unless they are the frames of one video."""
    files = sorted(glob(word)) if is_glob(Path(word)) else []
    return [word] if not files or _are_frames(list(map(Path, files))) else files


def _are_frames(paths: Sequence[Path]) -> bool:
    from deeptrack_e2e.io.video import open_video

    def is_one_image(path: Path) -> bool:
        with suppress(InputError, OSError), open_video(path) as video:
            return len(video) == 1
        return False

    return len(paths) > 1 and is_one_image(paths[0]) and is_one_image(paths[-1])


def check_not_frames(videos: tuple[Path, ...]) -> None:
    """A shell turns `frames/*.png` into many names, which are one video and not a batch."""
    if _are_frames(videos):
        raise InputError(
            f"these {len(videos)} files are single images; to track them as one video, give their folder, "
            "or put the pattern in quotes"
        )


def request_of(video: Path, options: dict[str, Any]) -> dict[str, Any]:
    """All that decides a result, as JSON holds it. A file counts by its size and time of change."""
    named = {name: options.get(name) for name in ("model", "roi", "settings_from", "segmenter_model")}
    named["segmenter"] = (options.get("segmenter") or "").rpartition(":")[0]
    files = {
        name: _stamp(Path(value))
        for name, value in named.items()
        if value and value not in registry.manifest()
    }
    given = {name: value for name, value in options.items() if value is not None}
    return json.loads(
        json.dumps({"version": __version__, "video": _stamp(video), "files": files, **given}, default=str)
    )


def _stamp(path: Path) -> str:
    files = map(Path, glob(str(path))) if is_glob(path) else path.rglob("*") if path.is_dir() else [path]
    stats = [(str(file.absolute()), file.stat()) for file in sorted(files) if file.is_file()]
    return hashlib.sha256(repr([(name, s.st_size, s.st_mtime_ns) for name, s in stats]).encode()).hexdigest()[
        :16
    ]


def closing_table(results: dict[Path, dict[str, Any] | None]) -> str:
    """A line for each video, from its settings or None if it failed, that names what stands out."""
    rows = {video: _figures(settings) for video, settings in results.items() if settings}
    names = list(dict.fromkeys(name for row in rows.values() for name in row))
    lines = [["video", *names, ""]]
    for video in results:
        row = rows.get(video, {})
        odd = [
            name
            for name in row
            if _stands_out(name, row[name], [r[name] for r in rows.values() if name in r])
        ]
        note = "FAILED" if video not in rows else f"stands out: {', '.join(odd)}" if odd else ""
        cells = (
            f"{value:.3g}" if isinstance(value := row.get(name, ""), float) else str(value) for name in names
        )
        lines.append([str(video), *cells, note])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths, strict=False)).rstrip() for line in lines)


def _figures(settings: dict[str, Any]) -> dict[str, Any]:
    frames = len(range(*settings["frames"]))
    row = {"frames": frames, "tracks": settings["tracks"], "objects": settings["points"] / frames}
    estimates = ("diameter", "polarity", "noise", "contrast", "step") if settings["points"] else ()
    return row | {name: settings[name] for name in estimates if settings.get(name) is not None}


def _stands_out(name: str, value: Any, everyone: list[Any]) -> bool:
    if len(everyone) < _FEWEST_TO_COMPARE or name not in (*_FACTORS, "polarity"):
        return False
    if name == "polarity":
        return value != Counter(everyone).most_common(1)[0][0]
    return not median(everyone) / _FACTORS[name] <= value <= median(everyone) * _FACTORS[name]
