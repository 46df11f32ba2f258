"""Opens a result as layers. napari asks about every table, so imports wait until one is ours."""

from collections.abc import Callable
from pathlib import Path


def reader_for(path: str | list[str]) -> Callable[[str], list] | None:
    """`read`, for what is named as tracks or has the record of a run."""
    from deeptrack_e2e.errors import InputError
    from deeptrack_e2e.io.formats import format_of, load_settings

    if not isinstance(path, str):
        return None
    try:
        ours = ".tracks." in Path(path).name or bool(load_settings(path))
        return read if ours and format_of(Path(path)) != "labels" else None
    except InputError:
        return None


def read(path: str) -> list:
    """The video, the masks or points, and the tracks with their lineage."""
    from deeptrack_e2e.napari.curation import Curation
    from deeptrack_e2e.napari.layers import Scene, video_layer

    curation = Curation.load(Path(path))
    scene = Scene.of(curation)
    return [*([] if curation.video is None else [video_layer(scene)]), *scene.layers()]
