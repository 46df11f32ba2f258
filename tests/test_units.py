"""A unit or a frame number that another program states is kept, and is applied once."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from family import saved
from test_faults import only_error

from deeptrack_e2e import InputError, Tracks, link
from deeptrack_e2e.metrics import evaluate

# Four walkers in pixels of 0.1 µm, at 20 frames a second.
_STEPS = np.random.default_rng(0).normal(size=(10, 4, 2)).cumsum(axis=0)
WALK = pd.DataFrame(
    [(t, i, *(_STEPS[t, i] + (30, 30 + 40 * i)).round(2)) for t, i in np.ndindex(10, 4)],
    columns=["frame", "particle", "y", "x"],
)
F, ID, Y, X = (WALK[name] for name in WALK)


def text(columns, above="", below=""):
    header, _, rows = pd.DataFrame(columns).to_csv(index=False, lineterminator="\n").partition("\n")
    return f"{above}{header}\n{below}{rows}"


PHYSICAL = {
    "thunderstorm": text(
        {"id": F.index, "frame": F + 1.0, "x [nm]": X * 100, "y [nm]": Y * 100, "track": ID}
    ),
    "spreadsheet": text({"Time (s)": F / 20, "X (µm)": X / 10, "Y (µm)": Y / 10, "Track": ID}),
    "suffixes": text({"frame": F, "t_ms": F * 50, "x_um": X / 10, "y_nm": Y * 100, "track_id": ID}),
    "unit row": text({"t": F * 50, "x": X / 1e4, "y": Y / 1e4, "particle": ID}, below="ms,mm,mm,\n"),
    "trackmate": text(
        {"TRACK_ID": ID, "POSITION_X": X / 10, "POSITION_Y": Y / 10, "POSITION_T": F / 20, "FRAME": F},
        below="Track ID,X,Y,T,Frame\n" * 2 + ",(micron),(micron),(sec),\n",
    ),
    "imaris": text(
        {"Position X": X / 10, "Position Y": Y / 10, "Position Z": 2, "Unit": "µm", "Time": F + 1}
        | {"TrackID": ID + 10**9, "ID": F.index, "": ""},
        above=" \nPosition\n ==================== \n",
    ),
}
IN_PIXELS = {
    "no units": text(WALK, below="-,-,-,-\n"),
    "fiji": text({" ": F.index + 1, "Area": 9, "XM": X, "YM": Y, "Slice": F + 1, "Track": ID}),
    "fiji hyperstack": text({" ": F.index + 1, "X": X, "Y": Y, "Frame": F + 1, "Track": ID}),
    "manual tracking": text({"Track n°": ID, "Slice n°": F + 1, "X": X, "Y": Y}),
    "cellprofiler": text(
        {"ImageNumber": F + 1, "ObjectNumber": 4 - ID, "Location_Center_X": X, "Location_Center_Y": Y}
        | {"TrackObjects_Label_50": ID + 1}
    ),
    "quot": text({"y": Y, "x": X, "I0": 90, "y_err": 0.1, "x_err": 0.1, "frame": F, "trajectory": ID}),
}


def written(content, name="points.csv"):
    Path(name).write_text(content, encoding="utf-8")
    return name


def assert_walk(tracks, pixel, microns=True):
    rows = tracks.to_dataframe().sort_values(["frame", "x"])
    assert (rows.frame.tolist(), tracks.count) == (F.tolist(), 4)
    np.testing.assert_allclose(rows[["y", "x"]] * pixel, WALK[["y", "x"]] / 10)
    if microns:
        np.testing.assert_allclose(rows[["y_um", "x_um"]], WALK[["y", "x"]] / 10)
        assert tracks.settings["pixel_size"] == pixel
        assert (tracks.settings.get("position_unit") == "µm") == (pixel == 1)


@pytest.mark.parametrize("program", PHYSICAL)
def test_lengths_are_in_microns_until_the_pixel_size_is_known(program, run):
    path = written(PHYSICAL[program])
    for tracks in (Tracks.load(path), link(path), link(path, keep_ids=True)):
        assert_walk(tracks, 1)
        if program not in ("thunderstorm", "imaris"):
            assert tracks.settings["frame_interval"] == pytest.approx(0.05)
            np.testing.assert_allclose(tracks.columns["time_s"], tracks.columns["frame"] / 20)
    assert_walk(link(path, pixel_size=0.1), 0.1)
    link(path).save("again.csv")
    for _ in ("with its record", "without"):
        assert_walk(link("again.csv"), 1)
        assert_walk(link("again.csv", pixel_size=0.1), 0.1)
        Path("again.csv.json").unlink(missing_ok=True)


@pytest.mark.parametrize("program", IN_PIXELS)
def test_other_programs_frames_come_back_from_zero(program, run):
    path = written(IN_PIXELS[program])
    link(path, frames="2:").save("again.csv")
    assert link("again.csv").columns["frame"].min() == 2
    for tracks in (Tracks.load(path), link(path), link(path, keep_ids=True)):
        assert_walk(tracks, 0.1, microns=False)


@pytest.mark.parametrize("format", ["csv", "parquet", "geff", "trackmate", "isbi", "mot"])
@pytest.mark.parametrize("pixel", [None, 0.1])
def test_saving_again_applies_no_unit_twice(format, pixel, run, tmp_path):
    tracks = link(written(PHYSICAL["thunderstorm"]), pixel_size=pixel, fps=20)
    back = Tracks.load(saved(Tracks.load(saved(tracks, tmp_path, format)), tmp_path, "csv"))
    assert pytest.approx(link(WALK).diffusion().D * 0.2, rel=1e-4) == back.diffusion().D


def test_areas_uncertainties_and_the_search_range_have_the_tables_unit(run):
    columns = {"frame": F, "x (nm)": X * 100, "y (nm)": Y * 100, "Area (µm²)": 0.5, "uncertainty [nm]": 20}
    path = written(text(columns))
    row = link(path, pixel_size=0.1).to_dataframe().iloc[0]
    assert [row.area, row.area_um2, row.uncertainty] == pytest.approx([50, 0.5, 0.2])
    assert [link(path, pixel_size=0.1, search_range=reach).count for reach in (600, 1)] == [4, 40]
    assert "--search-range 600 " in run("link", path, "--search-range", 600).stderr


def test_uneven_times_without_frame_numbers_stay_each_rows_own(run, tmp_path):
    times = np.r_[0, 0.1, 0.2, 0.4, 0.5, 0.6, 0.7, 1.5, 2.3, 3.1]
    tracks = link(pd.DataFrame({"Time (s)": times[F], "y": Y, "x": X}))
    assert (tracks.count, np.unique(tracks.columns["frame"]).tolist()) == (4, [0, 1, 2, *range(4, 11)])
    for format in ("trackmate", "isbi"):
        back = Tracks.load(saved(tracks, tmp_path, format))
        np.testing.assert_allclose(np.unique(back.columns["time_s"]), times)


@pytest.mark.parametrize(
    "numbers",
    [
        np.arange(10) * 2,
        np.arange(10) * 8 + 3,
        np.r_[0:50:10, 60:110:10],
        np.r_[1, 10:90:10, 87],
        np.arange(10) * 250,
    ],
)
def test_frames_that_skip_link_as_neighbours(numbers):
    tracks = link(WALK.assign(frame=numbers[F]), fps=20, fill_gaps=True).to_dataframe()
    seen = tracks[~tracks.interpolated]
    assert (tracks.particle.nunique(), seen.frame.tolist()) == (4, numbers[F].tolist())
    assert set(tracks.frame[tracks.interpolated]) == ({50} if 100 in numbers else set())
    np.testing.assert_allclose(tracks.time_s, tracks.frame / 20)


def test_frames_and_regions_select_rows_of_a_table(run):
    tracks = link(WALK, frames="1::3", roi="0:64,50:130")
    assert (tracks.frames, set(tracks.columns["source_particle"]), len(tracks)) == (range(1, 8, 3), {1, 2}, 6)
    region = np.zeros((64, 100), bool)
    region[:, 50:] = True
    assert set(link(WALK, roi=region).columns["source_particle"]) == {1}
    assert "give --pixel-size" in only_error(run("link", written(PHYSICAL["imaris"]), "--roi", "0:64,0:50"))
    assert link("points.csv", roi="0:64,0:50", pixel_size=0.1).count == 1


def test_depth_in_slices_is_linked_in_the_unit_of_the_other_axes():
    y, x = np.random.default_rng(0).normal(scale=2, size=(2, 40))
    points = pd.DataFrame({"frame": np.arange(40) // 2, "z": np.arange(40) % 2, "y": y, "x": x})
    tracks = link(points.assign(x_um=points.x / 10, z_um=points.z * 5.0)).to_dataframe()
    assert (tracks.particle == 1 + tracks.z).all()


SPLIT = pd.DataFrame(
    [(0, 9, 9), (1, 9, 10), (2, 5, 10), (2, 14, 10), (3, 15, 10), (4, 16, 10), (4, 4, 11)], columns=[*"tyx"]
)


def test_a_trackmate_track_that_splits_gives_daughters(run):
    path = written(text({"FRAME": SPLIT.t, "POSITION_Y": SPLIT.y, "POSITION_X": SPLIT.x, "TRACK_ID": 0}))
    for tracks in (Tracks.load(path), link(path, keep_ids=True)):
        rows = tracks.to_dataframe().sort_values(["frame", "y"])
        assert (rows.particle.tolist(), rows.parent.tolist()) == ([0, 0, 1, 2, 2, 1, 2], [-1, -1, *[0] * 5])


def test_cellprofilers_own_links_come_before_distance(run):
    columns = {"ImageNumber": [1, 2, 2, 3, 3], "ObjectNumber": [1, 1, 2, 1, 2], "TrackObjects_Label_9": 1}
    columns |= {"Location_Center_X": [5, 1, 9, 1, 9], "Location_Center_Y": 0}
    columns |= {"TrackObjects_ParentImageNumber_9": [0, 1, 1, 2, 2]}
    path = written(text(columns | {"TrackObjects_ParentObjectNumber_9": [0, 1, 1, 2, 1]}))
    assert Tracks.load(path).columns["particle"].tolist() == [1, 2, 3, 3, 2]


def test_points_in_no_track_are_tracks_of_their_own(run):
    assert (
        Tracks.load(
            written(text(WALK.rename(columns={"particle": "trajectory"}).replace({"trajectory": {3: -1}})))
        ).count
        == 13
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("frame,x (furlong),y (furlong)\n0,1,2\n", "no known unit"),
        ("frame,x (nm),y\n0,1,2\n", "only one of x and y"),
        ("time,x,y\n0.5,1,2\n", r"name its unit, as in 'time \(s\)'"),
        ("ImageNumber,Metadata_Well,x,y\n1,A1,1,2\n2,A2,1,2\n", "several videos"),
        ("id,frame,x,y\n1,0,1,2\n2,1,1,2\n", "no column named particle"),
        ("frame,particle,y,x,score\n0,1,1,2,1\n1,1,1,2.", "truncated within line 3"),
        ('frame,particle,y,x\n0,1,1,"1,234"\n', "x is '1,234'"),
    ],
)
def test_an_ambiguous_table_is_refused(content, cause, run):
    with pytest.raises(InputError, match=cause):
        link(written(content), keep_ids=True)


@pytest.mark.parametrize("number", ['"1,234.5"', '"1.234,5"', '"1\u00a0234,5"', '"1234,5"'])
def test_thousands_are_read_where_a_decimal_mark_settles_them(number, run):
    row = link(written(f"frame,y,x,mass\n0,2,{number},{number}\n")).to_dataframe().iloc[0]
    assert (row.x, row.mass) == (1234.5, 1234.5)


@pytest.mark.parametrize("format", ["csv", "mot"])
def test_a_result_that_is_cut_within_its_last_number_is_refused(format, run, tmp_path):
    path = saved(Tracks({n: WALK[n].to_numpy() for n in WALK}), tmp_path, format)
    whole = path.read_bytes()
    path.write_bytes(whole[:-1])
    assert len(Tracks.load(path)) == len(WALK)
    path.write_bytes(whole[:-2])
    for read in (Tracks.load, link):
        with pytest.raises(InputError, match="truncated"):
            read(path)


def test_a_result_that_has_lost_rows_says_so(run):
    run("link", written(text(WALK)), "-o", "out.csv")
    written("".join(Path("out.csv").read_text().splitlines(keepends=True)[:21]), "out.csv")
    assert "20 of the 40 rows" in run("evaluate", "out.csv", "points.csv", "--no-ctc").stderr


def test_a_tables_own_microns_and_times_stay_unless_they_are_overruled():
    own = WALK.assign(x_um=500 + X / 10, time_s=F / 20 + ID / 1000, **{"t (s)": "late"})
    rows = link(own).to_dataframe()
    assert rows[["x_um", "time_s", "t (s)"]].to_numpy().tolist() == own.iloc[:, -3:].to_numpy().tolist()
    rows = link(own, pixel_size=2, fps=1).to_dataframe()
    np.testing.assert_allclose(rows[["x_um", "time_s"]], np.c_[2 * X, F])


def test_trackmates_short_xml_keeps_its_units(run):
    point = '<detection t="{0.frame}" x="{1}" y="{2}" z="0"/>'
    body = "".join(
        f"<particle>{''.join(point.format(r, r.x * 100, r.y * 100) for r in rows.itertuples())}</particle>"
        for _, rows in WALK.groupby("particle")
    )
    units = 'spaceUnits="nm" frameInterval="50" timeUnits="ms"'
    tracks = Tracks.load(written(f"<Tracks {units}>{body}</Tracks>", "a.xml"))
    assert_walk(tracks, 1)
    assert tracks.settings["frame_interval"] == 0.05


@pytest.mark.parametrize("image", ['<ImageData pixelwidth="0.2" pixelheight="0.4" voxeldepth="1.0"/>', ""])
def test_trackmates_depth_and_area_come_back_in_microns(image, run):
    spot = '<Spot ID="1" FRAME="0" POSITION_X="3" POSITION_Y="2" POSITION_Z="30.6" AREA="8"/>'
    model = f'<Model spatialunits="micron"><AllSpots>{spot}</AllSpots></Model>'
    Tracks.load(written(f"<TrackMate>{model}<Settings>{image}</Settings></TrackMate>", "a.xml")).save("b.xml")
    assert 'POSITION_X="3.0" POSITION_Y="2.0" POSITION_Z="30.6"' in Path("b.xml").read_text()
    row = Tracks.load("b.xml").to_dataframe().iloc[0]
    assert [row.x, row.x_um, row.y_um, row.z_um, row.area_um2] == pytest.approx(
        [15 if image else 3, 3, 2, 30.6, 8]
    )


@pytest.mark.parametrize(
    ("space", "time", "scales", "pixel"),
    [
        ({"unit": "nanometer"}, {"unit": "millisecond"}, (50, 100), 1),
        ({"scale": 0.1, "scaled_unit": "micrometer"}, {"scale": 0.05, "scaled_unit": "second"}, (1, 1), 0.1),
    ],
)
def test_a_geffs_axes_keep_their_units(space, time, scales, pixel, tmp_path):
    geff = pytest.importorskip("geff")
    axes = [{"name": "t", "type": "time"} | time, *({"name": n, "type": "space"} | space for n in "yx")]
    values = {"t": F * scales[0], "y": Y * scales[1], "x": X * scales[1]}
    nodes = {name: {"values": column.to_numpy(float), "missing": None} for name, column in values.items()}
    metadata = geff.GeffMetadata(directed=True, axes=axes, node_props_metadata={}, edge_props_metadata={})
    ids = np.arange(len(WALK), dtype=np.uint64)
    geff.core_io.write_arrays(tmp_path / "a.geff", ids, nodes, np.c_[ids[:-4], ids[4:]], {}, metadata)
    tracks = Tracks.load(tmp_path / "a.geff")
    assert_walk(tracks, pixel)
    assert tracks.settings["frame_interval"] == pytest.approx(0.05)


def test_a_result_is_scored_in_the_unit_of_its_truth(run):
    truth, moved = written(PHYSICAL["spreadsheet"]), WALK.assign(x=X + 1)

    def error(found, truth=truth, **options):
        return evaluate(found, truth, ctc=False, **options)["points"]["error"]

    with pytest.raises(InputError, match="give --pixel-size"):
        error(moved)
    assert error(moved, pixel_size=0.1) == error(link(moved, pixel_size=0.1)) == pytest.approx(1)
    assert error(link(truth, pixel_size=0.5), link(moved, pixel_size=0.1)) == pytest.approx(1)
    scores = evaluate(link(written(PHYSICAL["thunderstorm"], "storm.csv")), truth, ctc=False)
    assert (scores["points"]["link_f1"], scores["compared"]["unit"]) == (1, "µm")
    assert 1.5 < scores["compared"]["gate"] < 2.1
