import json
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import tifffile
import xarray
from colonies import colony
from motions import discs, dividing, motors, tracks_at, walks

from deeptrack_e2e.analysis.comparison import Measure, compare
from deeptrack_e2e.cli.analyze import analyze
from deeptrack_e2e.data.masks import Masks
from deeptrack_e2e.data.regions import masks_in
from deeptrack_e2e.errors import InputError
from deeptrack_e2e.experiment.inputs import find_inputs
from deeptrack_e2e.experiment.run import ANALYSES
from deeptrack_e2e.tracks import Tracks


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def experiment(rng, run):
    """Three videos in each of two conditions, whose D are 0.5 and 1."""
    for condition, D in (("control", 0.5), ("treated", 1)):
        Path(condition).mkdir()
        for video in "abc":
            tracks_at(walks(rng, 30, 30, D * rng.normal(1, 0.05))).save(f"{condition}/{video}.tracks.csv")


def texts(path):
    return {"".join(each.itertext()) for each in ElementTree.parse(path).findall(".//{*}text")}


def test_conditions_come_from_folders_and_videos_are_the_replicates(experiment, run):
    result = run(
        "analyze", "control", "treated", "--only", "diffusion", "--pixel-size", 1, "--fps", 1, "-o", "out"
    )
    assert "Differences are from control" in result.stdout
    treated = pd.read_csv("out/conditions.csv").set_index("condition").loc["treated"]
    assert (treated.measure, treated.unit, treated.replicate, treated.n) == ("D", "µm²/s", "video", 3)
    assert 0.1 < treated.difference_low < 0.5 < treated.difference_high < 0.9
    videos = pd.read_csv("out/videos.csv").set_index("video").value
    assert videos["treated/a.tracks.csv"] == pytest.approx(Tracks.load("treated/a.tracks.csv").diffusion().D)
    assert {"Lag (s)", "Mean squared displacement (µm²)", "treated"} <= texts("out/msd.svg")
    assert b"FontFile2" in Path("out/msd.pdf").read_bytes()
    page = Path("out/index.html").read_text("utf-8")
    assert page.count("<img") == 2
    assert all(Path("out", name).exists() for name in re.findall(r'href="(.*?)"', page))


@pytest.mark.parametrize(
    "text",
    [
        "file,condition\ntreated/a.tracks.csv,007\ncontrol/a.tracks.csv,NA\n",
        '\ufeffCondition;File;Notes\r\n007; treated\\a.tif ;"one; two"\r\n;;\r\nNA;control/a;\r\n',
        "Day 1\n\nPath\tGroup\ntreated/a.tracks.csv\t007\n\ncontrol/a.tracks.csv\tNA",
    ],
)
@pytest.mark.parametrize("given", [(), ("control/a.tracks.csv", "treated/a.tracks.csv")])
def test_a_table_of_conditions_as_people_save_it(experiment, text, given):
    Path("table.csv").write_text(text, "utf-8")
    found = find_inputs(list(map(Path, given)), Path("table.csv"))
    assert [(each.path.parent.name, each.condition) for each in found] == [
        ("treated", "007"),
        ("control", "NA"),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("file,condition\ncontrol/a.tracks.csv,x\n", "has no rows"),
        ("file,condition\na.tracks.csv,x\n", "could be"),
        ("file,condition\ncontrol/a.tracks.csv,\n", "without a file or a condition"),
        ("a,b\n1,2\n", "must name one column file"),
        ("file,condition\ncontrol/a.tracks.csv,1,5 mM\n", "more cells than its header"),
    ],
)
def test_a_table_that_leaves_doubt_is_refused(experiment, text, message):
    Path("table.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        find_inputs([Path("control"), Path("treated")], Path("table.csv"))


def test_each_video_has_its_calibration_and_names_stay_text(experiment, run):
    rows = "file;condition;pixel size\ncontrol/a.tracks.csv;=$a$<b>;0,5\ntreated/a.tracks.csv;_b;{}\n"
    Path("table.csv").write_text(rows.format(""))
    assert "is in µm and frame but" in run("analyze", "--conditions", "table.csv").stderr
    Path("table.csv").write_text(rows.format(2))
    assert "takes two videos" in run("analyze", "--conditions", "table.csv", "--only", "diffusion").stdout
    table = pd.read_csv("analysis/conditions.csv")
    assert table.condition.tolist() == ["'=$a$<b>", "_b"]
    assert table.value.tolist() == pytest.approx([0.125, 4], rel=0.25)
    assert table.difference_low.isna().all()
    assert {"=$a$<b>", "_b"} <= texts("analysis/msd.svg")
    assert "$<b>" not in Path("analysis/index.html").read_text("utf-8")


def test_an_earlier_analysis_is_replaced_only_by_one_of_the_same_tracks(experiment, run):
    def analysed(path, *more):
        return run("analyze", path, "--only", "summary", *more)

    assert analysed("control/a.tracks.csv", "--add", "diffusion").exit_code == 0
    Path("analysis/notes.txt").write_text("mine")
    assert analysed("control/a.tracks.csv", "--min-length", 5).exit_code == 0
    assert json.loads(Path("analysis/analysis.json").read_text())["filters"] == {"min_length": 5}
    assert not list(Path("analysis").glob("msd.*"))
    assert "holds the analysis of" in analysed("treated/a.tracks.csv").stderr
    Path("analysis/summary.svg").write_text("retouched")
    assert "was changed" in analysed("control/a.tracks.csv").stderr
    assert analysed("treated/a.tracks.csv", "--overwrite").exit_code == 0
    assert Path("analysis/notes.txt").read_text() == "mine"
    Path("treated/a.tracks.csv").copy("summary.csv")
    assert "is an input" in analysed("summary.csv", "-o", ".", "--overwrite").stderr
    assert "has no record" in analysed("control/a.tracks.csv", "-o", ".").stderr
    assert not Path("index.html").exists()


def test_the_analyses_fit_the_data(rng, run):
    tracks_at(motors(rng, 100, 6)).save("motors.csv")
    colony().save("colony.csv")
    expected = {"motors": {"runs", "directions"}, "colony": {"growth", "cycles", "pedigree", "directions"}}
    for name, analyses in expected.items():
        assert run("analyze", f"{name}.csv", "-o", name).exit_code == 0
        assert (
            set(json.loads(Path(name, "analysis.json").read_text())["analyses"]) - {"summary", "diffusion"}
            == analyses
        )
    assert set("1234567") <= texts("colony/pedigree.svg")
    assert all(name in analyze.help for name in ANALYSES)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--add", "pie"], "must be one of diffusion"),
        (["--only", "moduli"], "give --bead-radius"),
        (["--only", "cycles"], "no lineage"),
        (["--only", "photometry"], "give --video"),
        (["--min-length", 99], "no tracks pass"),
        (["--min-size", 3], "no area or diameter"),
        (["--video", "a.tif", "--video", "b.tif"], "once for each"),
    ],
)
def test_what_can_t_be_done_is_one_line(experiment, run, options, message):
    result = run("analyze", "control/a.tracks.csv", *options)
    assert (result.exit_code, message in result.stderr, result.stderr.count("\n")) == (1, True, 1)
    assert not Path("analysis").exists()


def test_filters_keep_whole_tracks_and_are_recorded(tmp_path):
    positions = np.tile([[50.0, 50], [50, 20], [2, 50], [60, 60], [40, 70]], (10, 1, 1))
    positions[4:, 3] = np.nan
    tracks = discs(positions, np.array([100.0, 100, 100, 100, 500]), shape=[100, 100])
    tracks.columns["score"] = np.where(tracks.columns["particle"] == 1, 0.2, 0.9)
    tifffile.imwrite(tmp_path / "region.tif", np.tile(np.arange(100) > 30, (100, 1)).astype("uint8"))
    cases = [{"min_score": 0.5}, {"roi": "0:100,30:"}, {"margin": 5}, {"min_length": 5}, {"max_size": 200}]
    for dropped, given in [*enumerate(cases, 1), (2, {"roi": str(tmp_path / "region.tif")})]:
        kept = tracks.filter(**given)
        assert set(kept.columns["particle"]) == {1, 2, 3, 4, 5} - {dropped}
        assert kept.settings["filters"] == [given | {"tracks": 5, "kept": 4}]


def test_intervals_cover_the_difference_when_videos_differ_more_than_their_cells(rng):
    def videos(mean, count):
        return [
            Measure.over_cells("", "", pd.Series(rng.normal(rng.normal(mean), 0.1, 30))) for _ in range(count)
        ]

    rows = [compare({"a": videos(0, 3), "b": videos(1, 5)})[1] for _ in range(150)]
    assert 0.9 <= np.mean([row["difference_low"] < 1 < row["difference_high"] for row in rows]) < 1
    single = compare({"a": videos(0, 1), "b": videos(1, 1)})[1]
    assert (single["replicate"], single["n"]) == ("cell", 30)
    assert single["difference_high"] - single["difference_low"] == pytest.approx(0.127, rel=0.4)


def test_one_row_a_cycle(rng):
    table = colony().cycles(interval="30min", pixel_size=0.5).set_index(["particle", "start_frame"])
    assert table[table.finished].length.to_dict() == {(1, 2): 3, (3, 2): 4}
    assert table.loc[1, 2][["kind", "start_size", "end_size"]].tolist() == ["budding", 49 / 4, 121 / 4]
    assert table.loc[3, 2].kind == "first"
    assert table.loc[4, 5][["finished", "end_frame"]].tolist() == [False, 7]
    table = dividing(rng, 80, 30).cycles()
    assert (table.start_size.mean(), table.end_size.mean()) == pytest.approx((100, 195), rel=0.02)
    assert table.end_size.isna().equals(~table.finished)


@pytest.mark.parametrize("radius", [6, 14], ids=["masks of nuclei", "masks of cells"])
def test_the_light_of_cells_and_their_nuclei(rng, radius):
    away = np.hypot(*(np.indices((90, 90)) - 45))
    planes = [100 + 500 * (away < 6), 100 + 50 * (away < 14) + 100 * (away < 6), 100 + 0 * away]
    video = xarray.DataArray(rng.normal([planes], 2), dims=("t", "c", "y", "x"))
    tracks = discs(np.full((1, 1, 2), 45.0), selection={"channel": 0})
    tracks = Tracks(tracks.columns, tracks.settings, Masks((90, 90), masks_in((away < radius).astype(int))))
    table = tracks.intensities(video, nucleus=0 if radius > 6 else None)
    total = (planes[1] - 100)[away < radius].sum()
    assert table.loc[1, ["total", "peak", "nuclear_ratio"]].tolist() == pytest.approx(
        [total, 154, 3], rel=0.025
    )
    assert np.isnan(table.nuclear_ratio[2])
    assert table.total[2] == pytest.approx(0, abs=250)
