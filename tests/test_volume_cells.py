import numpy as np
import pandas as pd
import pytest
import tifffile
from scipy import ndimage
from volumes import VOXEL, balls, dividing, save_volumes

from deeptrack_e2e import InputError, Tracks, link, track
from deeptrack_e2e.metrics import evaluate, mask_metrics
from deeptrack_e2e.simulate.nuclei import NucleusVideo


def renamed(labels):
    """With other labels in each frame."""
    names = np.random.default_rng(0).permuted(np.tile(np.arange(1, 300), (len(labels), 1)), axis=1)
    return np.stack([np.r_[0, own][frame] for own, frame in zip(names, labels, strict=True)]).astype("uint16")


@pytest.mark.parametrize("save", [renamed, lambda labels: labels > 0, lambda labels: 1 + (labels > 0)])
def test_a_division_along_z_is_found(save):
    labels = dividing()
    tracks = link(save(labels), lineage="division", **VOXEL)
    table = tracks.to_dataframe()
    cells = table.groupby("particle").agg(first=("frame", "min"), z=("z", "mean"), parent=("parent", "max"))
    daughters = cells[cells.parent > 0]
    assert (len(cells), daughters["first"].tolist(), daughters.parent.nunique()) == (5, [4, 4], 1)
    np.testing.assert_allclose(sorted(daughters.z), [6, 14], atol=0.1)
    assert cells.z[daughters.parent.iloc[0]] == pytest.approx(10, abs=0.1)
    assert table.groupby("frame").volume.sum().tolist() == np.count_nonzero(labels, axis=(1, 2, 3)).tolist()
    assert table.volume_um3[table.frame == 0].max() == pytest.approx(4 / 3 * np.pi * 4**3, rel=0.05)
    assert mask_metrics(tracks.label_frames(), labels)["hota"] == pytest.approx(100)


def test_jostling_nuclei_keep_their_ids_and_mothers():
    labels, born = zip(*NucleusVideo(8, (16, 80, 80), count=30, diameter=16, cycle=20).masks(), strict=True)
    tracks = link(renamed(labels), lineage="division", pixel_size=1, voxel_depth=3)
    assert mask_metrics(tracks.label_frames(), labels)["tracking_f"] > 0.99
    births = tracks.to_dataframe().query("parent > 0").groupby("particle").frame.min()
    # Daughters of the last frames are as sure as any.
    assert sum(map(len, born)) >= 10
    assert np.bincount(births, minlength=8).tolist() == list(map(len, born))


@pytest.mark.parametrize("first", [0, 20])
def test_the_slices_of_a_2d_segmenter_are_joined(first, run):
    labels = np.stack([frame for frame, _ in NucleusVideo(3, (14, 80, 80), count=10, cycle=1000).masks()])
    # Each slice counts from 1, or has numbers that no other has.
    apart = [
        [
            (np.unique(plane, return_inverse=True)[1] + first * z) * (plane > 0)
            for z, plane in enumerate(volume)
        ]
        for volume in labels
    ]
    save_volumes("m.tif", np.array(apart, "uint16"))
    assert "slices are joined" in run("link", "m.tif", "--masks", "linked.tif").output
    assert mask_metrics(tifffile.imread("linked.tif"), labels)["tracking_f"] > 0.9
    assert run("report", "m.tracks.csv").exit_code == 0


@pytest.mark.parametrize("frames", [1, 3])
def test_two_that_were_one_mask_for_a_while_did_not_divide(frames):
    labels = np.stack([balls([(7, 20, 20 + t, 6), (13, 20, 20 + t, 6), (10, 44, 44, 6)]) for t in range(9)])
    labels[3 : 3 + frames][labels[3 : 3 + frames] == 2] = 1
    table = link(labels, lineage="division", **VOXEL).to_dataframe()
    assert (table.particle.nunique(), table.parent.max()) == (3, -1)
    assert (table.groupby("particle").z.agg(lambda z: z.iloc[0] - z.iloc[-1]).abs() < 0.1).all()


def test_a_gap_is_filled_with_the_mask_moved_in_depth():
    labels = np.stack([balls([(5 + t, 20, 20, 6), (10, 44, 44, 6)]) for t in range(7)])
    seen = labels.copy()
    seen[3][seen[3] == 1] = 0
    tracks = link(seen, fill_gaps=True, **VOXEL)
    assert mask_metrics(tracks.label_frames(), labels)["hota"] == pytest.approx(100)
    assert tracks.to_dataframe().query("interpolated")[["z", "volume"]].values.tolist() == [
        [8, (labels[3] == 1).sum()]
    ]


def test_images_are_measured_and_a_slice_can_still_be_chosen():
    labels = dividing()
    video = np.stack([10 + 50 * (labels > 0), 20 + labels], axis=2)
    table = link(labels, images=video, channel=0, roi="4:60,4:60", **VOXEL).to_dataframe()
    assert table[["intensity", "background", "background_1"]].drop_duplicates().values.tolist() == [
        [60, 10, 20]
    ]
    assert (table.intensity_1 == 20 + table.label).all()
    assert table.y.min() == pytest.approx(20, abs=0.1)
    assert "z" not in link(labels, images=video, channel=0, z=10, keep_ids=True).columns
    for options, cause in (
        ({"lineage": "budding"}, "2D"),
        ({"images": video[:, :, 0], "model": "cells"}, "2D"),
    ):
        with pytest.raises(InputError, match=cause):
            link(labels, **options)


def pieces(image):
    return ndimage.label(image > 30)[0]


def cut_in_two(plane):
    plane[:, 20] = 0


def blank(plane):
    plane[:] = 0


def bridge(plane):
    plane[16:25, 20:42] = 100


@pytest.mark.parametrize("depth", [1, 2, 3])
@pytest.mark.parametrize("spoil", [None, cut_in_two, blank, bridge])
def test_slices_are_joined_whatever_happens_to_one(spoil, depth):
    # The first two touch along z, the third lies beside the first, and there are empty slices at both ends.
    centres = [(18 / depth, 20, 20, 10), (36 / depth, 20, 20, 10), (18 / depth, 20, 42, 9)]
    labels = balls(centres, (54 // depth, 48, 64), depth)
    video = 100.0 * (labels > 0)
    if spoil:
        spoil(video[18 // depth])
    tracks = track(video, segmenter=pieces, z="all")
    scores = evaluate(tracks, link(labels, z="all"))
    assert len(tracks) == 3
    assert scores["ctc"]["SEG"] > 0.9


def test_the_model_finds_and_follows_nuclei(run):
    scene = NucleusVideo(3, (14, 80, 80), count=9, cycle=1000, seed=1)
    images, labels, _ = zip(*scene, strict=True)
    save_volumes(
        "a.tif", np.stack([*images, np.random.default_rng(0).poisson(10, scene.shape)]).astype("uint16")
    )
    assert run("predict", "a.tif", "--model", "cells", "--preview").exit_code == 0
    assert run("predict", "a.tif", "--model", "cells", "--report").exit_code == 0
    found = tifffile.imread("a.masks.tif")
    assert not found[3].any()
    scores = mask_metrics(found[:3], labels)
    assert min(scores["segmentation_f"], scores["tracking_f"]) > 0.9
    assert run("predict", "a.tif", "--model", "cells", "--similarity", "ts").exit_code == 1


@pytest.mark.parametrize("frames", [slice(0, 1), slice(1, 8, 2), slice(None)])
@pytest.mark.parametrize("name", ["a.tif", "a_RES"])
def test_masks_come_back_whole(name, frames, tmp_path):
    tracks = link(dividing(), lineage="division", frames=frames, **VOXEL)
    (tracks.save_masks if name == "a.tif" else tracks.save)(tmp_path / name)
    loaded = Tracks.load(tmp_path / name)
    names = ["frame", "particle", "z", "y", "x", "volume", "area", "volume_um3"]
    pd.testing.assert_frame_equal(loaded.to_dataframe()[names], tracks.to_dataframe()[names])
    np.testing.assert_array_equal(list(loaded.label_frames()), list(tracks.label_frames()))
    if name == "a.tif":
        again = link(tmp_path / name, keep_ids=True).to_dataframe()
        pd.testing.assert_frame_equal(again[names], tracks.to_dataframe()[names])


def test_the_challenges_own_library_reads_our_volumes(tmp_path):
    library = pytest.importorskip("ctc_metrics")
    tracks, truth = link(renamed(dividing()), lineage="division", **VOXEL), tmp_path / "01_GT"
    tracks.save(tmp_path / "01_RES")
    for folder in ("TRA", "SEG"):
        (truth / folder).mkdir(parents=True)
    for t, frame in enumerate(dividing()):
        tifffile.imwrite(truth / "TRA" / f"man_track{t:03}.tif", frame * ndimage.binary_erosion(frame))
    (truth / "TRA" / "man_track.txt").write_text("1 0 3 0\n2 0 7 0\n3 0 7 0\n4 4 7 1\n5 4 7 1\n")
    outline = dividing()[1, 10]
    outline[:18] = 0
    tifffile.imwrite(truth / "SEG" / "man_seg_001_010.tif", outline)
    theirs = library.evaluate_sequence(str(tmp_path / "01_RES"), str(truth), ["TRA", "SEG"], threads=1)
    ours = evaluate(tmp_path / "01_RES", truth)["ctc"]
    assert (ours["TRA"], ours["BC(0)"], theirs["TRA"]) == (1, 1, 1)
    assert 0.5 < ours["SEG"] == pytest.approx(theirs["SEG"])
    assert ours["SEG"] < 0.99
    for folder in (truth / "TRA", tmp_path / "01_RES"):
        assert link(folder).masks.shape == tracks.masks.shape


def test_growth_is_that_of_the_volume_and_the_first_slice_is_a_border(run):
    radii = 6 * np.exp(0.1 * np.arange(8) / 3)
    labels = np.stack([balls([(10, 20, 20, radius), (1, 44, 44, radius)]) for radius in radii])
    save_volumes("m.tif", labels, 0.5, 1, 3600)
    assert "total volume doubles every" in run("link", "m.tif", "--summary", "--masks", "own.tif").output
    for tracks in (link("m.tif"), Tracks.load("m.tracks.csv")):
        cut, whole = (row for _, row in tracks.summary().sort_values("z").iterrows())
        assert (cut.at_border, whole.at_border, whole.z) == (True, False, 10)
        assert whole.growth_rate_per_h == pytest.approx(0.1, rel=0.1)
        assert whole.volume_um3 == pytest.approx(np.mean(4 / 3 * np.pi * (radii / 2) ** 3), rel=0.05)
    assert run("analyze", "m.tracks.csv").exit_code == 0
    measures = pd.read_csv("analysis/videos.csv").set_index("measure")
    assert measures.loc["volume", ["unit", "value"]].tolist() == [
        "µm³",
        pytest.approx(whole.volume_um3, rel=1e-4),
    ]


def test_intensities_are_summed_over_the_volume():
    labels, core = (balls([(10, 24, 24, radius)])[None].repeat(2, axis=0) for radius in (19, 12))
    video = np.stack([10 + 20 * (labels > 0) + 40 * core, 5 + 100 * core], axis=2)
    tracks = link(labels, images=video, channel=0, keep_ids=True, **VOXEL)
    row = tracks.intensities(video, nucleus=1).query("channel == 0 and particle == 1").iloc[0]
    assert (row.total, row.background) == (20 * labels[0].sum() + 40 * core[0].sum(), 10)
    assert row.nuclear_ratio == pytest.approx(3, rel=0.1)


def test_edits_and_repainting_keep_the_depth(run):
    labels = dividing()
    save_volumes("m.tif", labels)
    save_volumes("v.tif", 10 + 50 * (labels > 0).astype("uint16"))
    assert run("link", "m.tif", "--images", "v.tif", "--keep-ids", "--report", "--overlay").exit_code == 0
    with open("steps.txt", "w") as file:
        file.write("join 1 4\n")
    labels[2, :10][labels[2, :10] == 1] = 0
    save_volumes("painted.tif", labels)
    assert run("edit", "m.tracks.csv", "steps.txt", "--masks", "painted.tif", "-o", "e.csv").exit_code == 0
    row = pd.read_csv("e.csv").query("frame == 2 and particle == 1").iloc[0]
    z = np.nonzero(labels[2] == 1)[0]
    assert row[["z", "z_um", "volume", "intensity"]].tolist() == pytest.approx(
        [z.mean(), 0.6 * z.mean(), len(z), 60]
    )
    np.testing.assert_array_equal(tifffile.imread("e.masks.tif"), np.where(labels == 4, 1, labels))
