from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from colonies import colony, lives

from deeptrack_e2e import Tracks, link
from deeptrack_e2e.analysis.corrections import fingerprint
from deeptrack_e2e.report.repainting import with_stack


@pytest.fixture
def labels(run, tmp_path):
    """Those of cells.tracks.csv, which is saved with its masks."""
    tracks = colony()
    tracks.settings.update(masks=str(tmp_path / "cells.tif"), points=len(tracks))
    tracks.save_masks("cells.tif")
    tracks.save("cells.tracks.csv")
    return tifffile.imread("cells.tif")


def test_unchanged_masks_change_nothing(labels, run):
    tracks = with_stack(colony(), labels)
    pd.testing.assert_frame_equal(tracks.to_dataframe(), colony().to_dataframe())
    np.testing.assert_array_equal(list(tracks.label_frames()), labels)
    assert "nothing to change" in run("edit", "cells.tracks.csv", "--masks", "cells.tif").output


@pytest.mark.parametrize("name", ["painted.tif", "cells.tif"])
def test_the_summary_has_the_new_areas_and_the_old_lineage(labels, run, name):
    labels[5:8, 40:51, 30:45] = 4
    tifffile.imwrite(name, labels)
    result = run("report", "cells.tracks.csv", "--summary", *["--masks", name] * (name != "cells.tif"))
    assert "3 changed, 0 added, 0 erased" in result.output
    summary = pd.read_csv("cells.summary.csv").set_index("particle")
    assert (summary.area[4], summary.mother.tolist()) == (165, colony().summary().mother.tolist())


def test_edit_takes_in_what_was_added_and_erased_and_then_the_steps(labels, run):
    labels[8, 42:49, 35:42] = 4
    labels[1, 13:18, 36:41] = 3
    labels[3:5, 30:34, 90:94] = 20
    labels[labels == 7] = 0
    labels[6, 15, 21] = 1
    tifffile.imwrite("painted.tif", labels)
    Path("fix.txt").write_text(f"version 1\ntracks {fingerprint(colony())}\nset-parent 20 to 3")
    assert run("edit", "cells.tracks.csv", "fix.txt", "--masks", "painted.tif").exit_code == 0
    tracks = Tracks.load("cells.edited.tracks.csv")
    expected = lives(colony()) | {3: (list(range(1, 12)), 1), 4: ([5, 6, 7, 8], 2), 20: ([3, 4], 3)}
    assert lives(tracks) == {cell: life for cell, life in expected.items() if cell != 7}
    np.testing.assert_array_equal(tifffile.imread("cells.edited.masks.tif"), labels)
    rows = tracks.to_dataframe().set_index(["particle", "frame"])
    assert rows.loc[(20, 3), ["y", "x", "area", "score"]].tolist() == [31.5, 91.5, 16, 1]
    np.testing.assert_array_equal(rows.link_score[3][:3], [np.nan, 1, 0.995])
    assert (rows.parent_score[4, 8], rows.interpolated[1, 6], rows.interpolated[2, 3]) == (0.4, False, True)
    assert tracks.settings["corrected_frames"] == [1, 3, 4, 6, 8, 10, 11]
    assert "painted_over" not in tracks.settings


def test_the_result_is_what_measuring_the_painted_stack_gives(labels, run):
    rng = np.random.default_rng(0)
    video = rng.integers(99, size=(12, 2, *labels.shape[1:]), dtype="uint8")
    tifffile.imwrite("video.tif", video, imagej=True, metadata={"axes": "TCYX"})
    options = {"images": "video.tif", "channel": 1, "keep_ids": True, "pixel_size": 0.5, "fps": 4}
    link(labels, frames="2::3", **options).save("before.csv")
    labels[5, 5:12, 12:20], labels[8, 28:33, 70:80] = 1, 9
    tifffile.imwrite("painted.tif", labels)
    assert run("edit", "before.csv", "--masks", "painted.tif").exit_code == 0
    ours = Tracks.load("before.edited.tracks.csv").to_dataframe()
    theirs = link(labels, frames="2::3", **options).to_dataframe()
    assert {"area_um2", "time_s", "intensity_0", "major_axis"} < set(ours)
    measured = [name for name in theirs if not name.startswith(("label", "link_", "background"))]
    pd.testing.assert_frame_equal(ours[measured], theirs[measured], check_dtype=False)
    assert ours.background.iloc[ours.particle.argmax()] == theirs.background.iloc[theirs.particle.argmax()]
    Path("video.tif").unlink()
    assert "no intensities" in run("edit", "before.csv", "--masks", "painted.tif").output
    assert pd.read_csv("before.edited.tracks.csv").intensity.isna().sum() == 2


def test_rows_that_were_taken_out_of_the_table_stay_out(labels):
    tracks = Tracks.load("cells.tracks.csv")
    labels[0, 15, 19] = 1
    assert 7 not in with_stack(tracks.take(tracks.columns["particle"] != 7), labels).columns["particle"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda labels: labels > 0, "not these tracks' ids"),
        (lambda labels: labels * 0, "not these tracks' ids"),
        (lambda labels: np.where(labels, labels % 7 + 1, 0), "not these tracks' ids"),
        (lambda labels: labels[:9], "has 9 frames"),
        (lambda labels: labels[:, :50], "not the size"),
    ],
)
def test_another_stack_is_refused(labels, run, change, message):
    tifffile.imwrite("other.tif", change(labels).astype("uint8"))
    result = run("edit", "cells.tracks.csv", "--masks", "other.tif")
    assert (result.exit_code, len(result.output.splitlines())) == (1, 1)
    assert message in result.output
