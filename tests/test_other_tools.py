"""Other tools read what we write, and we read what they write."""

from dataclasses import replace
from itertools import pairwise
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import tifffile
from family import CELLS, saved, table

from deeptrack_e2e import InputError, Tracks
from deeptrack_e2e.io.formats import (
    load_tracks,
    save_tracks,
    to_napari,
)
from deeptrack_e2e.io.formats.mots import Instances
from deeptrack_e2e.io.placing import calibrated


def test_pandas_and_trackpy_take_the_csv_as_it_is(spots, tmp_path):
    trackpy = pytest.importorskip("trackpy")
    rows = pd.read_csv(
        saved(replace(spots, columns=spots.columns | {"one": np.ones(len(spots))}), tmp_path, "csv")
    )
    assert (rows.frame.dtype, rows.one.dtype) == (np.int64, float)
    np.testing.assert_allclose(trackpy.compute_drift(rows).diff().dropna(), [[0, 1]] * 5, atol=1e-9)


@pytest.mark.parametrize(
    ("text", "ids", "parents"),
    [
        ("track_id,t,y,x\n0,0,1,2\n0,1,1,3\n4,1,5,5\n", [0, 0, 4], None),
        ("ID,TRACK_ID,POSITION_X,POSITION_Y,FRAME\n9,3,2,1,0\n8,3,3,1,1\n7,,5,5,1\n", [3, 3, 4], None),
        ("Frame,Track,X (px),Y (px),Parent\n0,a,2,1,\n1,b,3,1,a\n2,b,5,5,\n", [1, 2, 2], [-1, 1, 1]),
        ("frame,particle,y,x,parent\n0,1,1,2,0\n1,2,1,3,1\n2,2,5,5,0\n", [1, 2, 2], [-1, 1, 1]),
    ],
)
def test_other_programs_tables_are_read(text, ids, parents, tmp_path):
    (tmp_path / "a.csv").write_text(text)
    rows = load_tracks(tmp_path / "a.csv").to_dataframe()
    assert (rows.particle.tolist(), rows.x.tolist()) == (ids, [2, 3, 5])
    assert parents is None or rows.parent.tolist() == parents


def expected_edges():
    """(frame, id) at both ends."""
    steps = {((a, i), (b, i)) for i, (_, frames, *_) in CELLS.items() for a, b in pairwise(frames)}
    return steps | {((2, 7), (3, 20)), ((6, 7), (7, 21)), ((3, 300), (4, 301)), ((3, 300), (4, 70_000))}


def test_the_challenges_libraries_accept_the_folder(cells, tmp_path):
    validate = pytest.importorskip("ctc_metrics.scripts.validate")
    loaders = pytest.importorskip("traccuracy.loaders")
    folder = saved(cells, tmp_path, "ctc")
    assert sorted(path.name for path in folder.glob("*.tif")) == [f"mask00{t}.tif" for t in range(9)]
    assert not (folder / "res_track.txt").read_text().endswith("\n")
    with pytest.warns(UserWarning, match="Empty frame"):
        assert validate.validate_sequence(str(folder), threads=1)["Valid"] == 1
    graph = loaders.load_ctc_data(str(folder), str(folder / "res_track.txt")).graph
    ids = {(row.frame, row.y, row.x): (row.frame, row.particle) for row in table(cells).itertuples()}
    nodes = {node: ids[at["t"], at["y"], at["x"]] for node, at in graph.nodes(data=True)}
    assert {(nodes[a], nodes[b]) for a, b in graph.edges} == expected_edges()


def test_a_challenge_folder_without_our_table_is_read_from_its_masks(cells, tmp_path):
    folder = saved(cells, tmp_path, "ctc")
    for path in folder.glob("tracks.csv*"):
        path.unlink()
    back = load_tracks(folder)
    # Without the table a bud is a division, so the mother's three stretches are tracks of their own.
    assert (len(back), back.count, back.frames) == (len(cells), len(CELLS) + 2, range(9))
    assert sorted(back.columns["x"]) == sorted(cells.columns["x"])
    (folder / "mask004.tif").unlink()
    with pytest.raises(InputError, match="no mask for frame 4"):
        load_tracks(folder)


def test_masks_that_were_retouched_outrank_our_table(cells, tmp_path):
    folder = saved(cells, tmp_path, "ctc")
    tifffile.imwrite(folder / "mask001.tif", np.roll(tifffile.imread(folder / "mask001.tif"), 1, axis=0))
    assert table(load_tracks(folder)).query("frame == 1").y.tolist() == [3, 27]
    columns = ["frame", "particle", "parent"]
    pd.testing.assert_frame_equal(table(load_tracks(folder), columns), table(cells, columns))


def test_discs_never_erase_each_other(tmp_path):
    columns = {
        "frame": np.zeros(30, int),
        "particle": np.arange(30),
        "y": np.full(30, -0.4),
        "x": np.full(30, 5.2),
    }
    assert len(np.unique(tifffile.imread(saved(Tracks(columns), tmp_path, "ctc") / "mask000.tif"))) == 31


def test_more_ids_than_the_challenge_holds_are_refused(tmp_path):
    count = np.arange(65_536)
    with pytest.raises(InputError, match="65,536 labels"):
        saved(
            Tracks({"frame": count // 256, "particle": count, "y": count % 256, "x": count % 7}),
            tmp_path,
            "ctc",
        )
    assert not list(tmp_path.iterdir())


def test_geff_validates_the_graph_and_its_tracklets(cells, tmp_path):
    geff = pytest.importorskip("geff")
    checks = geff.validate.data.ValidationConfig(graph=True, tracklet=True, lineage=True)
    graph, metadata = geff.read(saved(calibrated(cells, 0.11, 90), tmp_path, "geff"), data_validation=checks)
    nodes = {node: (at["frame"], at["particle"]) for node, at in graph.nodes(data=True)}
    assert {(nodes[a], nodes[b]) for a, b in graph.edges} == expected_edges()
    assert [(axis.name, axis.type, axis.scale, axis.max) for axis in metadata.axes] == [
        ("frame", "time", 90, 7),
        ("y", "space", 0.11, 34),
        ("x", "space", 0.11, 57.5),
    ]


@pytest.mark.filterwarnings("ignore:(Missing tag|No image|The following):UserWarning")
def test_geffs_reader_of_trackmate_finds_the_same_graph(cells, tmp_path):
    geff = pytest.importorskip("geff")
    from geff.convert import from_trackmate_xml_to_geff

    from_trackmate_xml_to_geff(saved(calibrated(cells, 0.5, 90), tmp_path, "trackmate"), tmp_path / "b.geff")
    graph, metadata = geff.read(tmp_path / "b.geff")
    nodes = {node: (at["FRAME"], at["particle"]) for node, at in graph.nodes(data=True)}
    assert {(nodes[a], nodes[b]) for a, b in graph.edges} == expected_edges()
    assert len({track for _, track in graph.nodes(data="TRACK_ID")}) == 2
    first = graph.nodes[0]
    assert (first["POSITION_Y"], first["POSITION_X"], first["POSITION_T"]) == (1, 2.75, 90)
    assert metadata.axes[0].unit == "micron"
    columns = ["frame", "particle", "parent"]
    pd.testing.assert_frame_equal(table(load_tracks(tmp_path / "b.geff"), columns), table(cells, columns))


def test_links_that_were_edited_in_trackmate_outrank_our_ids(spots, tmp_path):
    path = saved(spots, tmp_path, "trackmate")
    tree = ElementTree.parse(path)
    track = tree.find("Model/AllTracks/Track")
    track.remove(track[1])
    tree.write(path)
    assert load_tracks(path).count == spots.count + 1


def test_a_pedigree_of_buds_survives_saving_and_editing_in_fiji(cells, tmp_path):
    path = saved(calibrated(cells, 0.5, 90), tmp_path, "trackmate")
    tree = ElementTree.parse(path)
    tree.find("Log").text = f"Warning: resaving\n{tree.find('Log').text}Saving data...\n"
    tree.find("Settings/ImageData").set("pixelwidth", "1.0")
    tree.write(path)
    columns = ["frame", "particle", "parent", "x"]
    pd.testing.assert_frame_equal(table(load_tracks(path), columns), table(cells, columns))
    other_family = tree.findall("Model/AllTracks/Track")[1]
    other_family.remove(other_family[0])
    tree.write(path)
    rows = table(load_tracks(path))
    (mother,) = set(rows.particle[rows.source_particle == 7])
    assert set(rows.source_particle[rows.parent == mother]) == {20, 21}
    assert rows.particle.nunique() == len(CELLS) + 1


def test_trackmates_own_file_gives_what_it_shows_in_pixels(tmp_path):
    spots = "".join(
        f'<Spot ID="{i}" FRAME="{t}" POSITION_X="{i / 2}" POSITION_Y="1" VISIBILITY="{int(i != 9)}"/>'
        for i, t in ((5, 0), (3, 1), (4, 1), (7, 0), (8, 1), (9, 1))
    )
    edge = '<Edge SPOT_SOURCE_ID="{}" SPOT_TARGET_ID="{}"/>'.format
    (tmp_path / "a.xml").write_text(
        f'<TrackMate version="7.11"><Log>Started</Log><Model spatialunits="µm"><AllSpots><SpotsInFrame>'
        f'{spots}</SpotsInFrame></AllSpots><AllTracks><Track TRACK_ID="0">{edge(5, 3)}{edge(4, 5)}</Track>'
        f'<Track TRACK_ID="1">{edge(7, 8)}</Track></AllTracks><FilteredTracks><TrackID TRACK_ID="0"/>'
        '</FilteredTracks></Model><Settings><ImageData pixelwidth="0.5" pixelheight="0.5"/>'
        "</Settings></TrackMate>",
        encoding="utf-8",
    )
    tracks = load_tracks(tmp_path / "a.xml")
    assert table(tracks)[["x", "y", "particle", "parent"]].to_numpy().tolist() == [
        [5, 2, 1, -1],
        [3, 2, 2, 1],
        [4, 2, 3, 1],
    ]
    assert tracks.settings == {"pixel_size": 0.5}


def test_isbi_has_the_challenges_layout(spots, tmp_path):
    root = ElementTree.parse(saved(spots, tmp_path, "isbi")).getroot()
    particles = root.findall("TrackContestISBI2012/particle")
    assert (root.tag, [len(particle) for particle in particles]) == ("root", [6, 5, 1, 3, 4, 4])
    assert {name: float(value) for name, value in particles[0][0].items()} == pytest.approx(
        {"t": 1, "x": 5.0679, "y": 2.1234, "z": 0}
    )


def test_mot_counts_frames_ids_and_boxes_from_one(cells, tmp_path):
    from_zero = replace(cells, columns=cells.columns | {"particle": cells.columns["particle"] - 7})
    assert saved(from_zero, tmp_path, "mot").read_text().splitlines()[0] == "2,1,4.0,1.0,6.0,5.0,0.5,-1,-1,-1"


@pytest.mark.parametrize("options", [{"delimiter": ","}, {"fmt": "%g"}, {"fmt": "%.1f", "delimiter": "\t"}])
def test_a_mot_truth_is_read_as_numpy_saves_it_without_its_unmarked_rows(options, tmp_path):
    np.savetxt(tmp_path / "gt.txt", [[1, 4, 10.5, 20, 3, 5, 1, 1, 1], [1, 5, 1, 1, 3, 3, 0, 7, 1]], **options)
    rows = load_tracks(tmp_path / "gt.txt").to_dataframe()
    assert rows[["frame", "particle", "y", "x"]].to_numpy().tolist() == [[0, 4, 21, 10.5]]


def test_pycocotools_decodes_the_mots_masks(cells, tmp_path):
    coco = pytest.importorskip("pycocotools.mask")
    lines = [line.split() for line in saved(cells, tmp_path, "mots").read_text().splitlines()]
    frames = list(cells.label_frames())
    assert len(lines) == len(cells)
    for frame, label, _, height, width, runs in lines:
        pixels = coco.decode({"size": [int(height), int(width)], "counts": runs})
        np.testing.assert_array_equal(pixels, frames[int(frame) - 1] == int(label))


@pytest.mark.parametrize("share", [0, 0.001, 0.05, 0.5, 0.99, 1])
def test_we_decode_the_masks_of_pycocotools(share, tmp_path):
    coco = pytest.importorskip("pycocotools.mask")
    pixels = np.random.default_rng(0).random((90, 130)) < share
    runs = coco.encode(np.asfortranarray(pixels, np.uint8))["counts"].decode()
    (tmp_path / "gt.txt").write_text(f"1 7 2 90 130 {runs}\n2 7 2 90 130 {runs[:-1]}\n")
    np.testing.assert_array_equal(Instances(tmp_path / "gt.txt").frame(0), 7 * pixels)
    with pytest.raises(InputError, match="incomplete"):
        Instances(tmp_path / "gt.txt").frame(1)


@pytest.mark.parametrize(("format", "dataset"), [("mot", "MotChallenge2DBox"), ("mots", "MOTSChallenge")])
def test_trackeval_reads_the_text_files(format, dataset, cells, tmp_path):
    datasets = pytest.importorskip("trackeval.datasets")
    (tmp_path / "ours/data").mkdir(parents=True)
    save_tracks(cells, tmp_path / "ours/data/a.txt", format)
    folders = dict.fromkeys(["GT_FOLDER", "TRACKERS_FOLDER"], str(tmp_path))
    config = {
        "SKIP_SPLIT_FOL": True,
        "SEQ_INFO": {"a": 9},
        "GT_LOC_FORMAT": "{gt_folder}/ours/data/{seq}.txt",
    }
    read = getattr(datasets, dataset)(folders | config).get_raw_seq_data("ours", "a")
    assert [ids.tolist() for ids in read["tracker_ids"]][:4] == [[], [7, 300], [7, 300], [7, 20, 300]]
    np.testing.assert_allclose(read["similarity_scores"][3], np.eye(3))


def test_napari_joins_each_bud_to_its_mother_in_the_frame_before_it(cells):
    data, keywords, kind = to_napari(cells.take(cells.columns["particle"] != 300))
    assert (kind, data[:2].tolist()) == ("tracks", [[7, 1, 2, 5.5], [7, 2, 2, 6.5]])
    rows = pd.DataFrame(keywords["features"]).assign(id=data[:, 0], t=data[:, 1]).groupby("id")
    first, last = (ends[["t", "particle"]].apply(tuple, axis=1) for ends in (rows.first(), rows.last()))
    drawn = {(last[parent], first[child]) for child, (parent,) in keywords["graph"].items()}
    assert drawn == {((2, 7), (3, 20)), ((2, 7), (3, 7)), ((6, 7), (7, 21)), ((6, 7), (7, 7))}
    assert keywords["features"]["score"][:2].tolist() == [1 / 2, 1 / 3]
