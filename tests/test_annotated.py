"""Videos with their labels, in the layouts of users and of benchmarks."""

import numpy as np
import pytest
import tifffile
from PIL import Image

from deeptrack_e2e import InputError
from deeptrack_e2e.io.annotated import open_annotated
from deeptrack_e2e.io.stills import annotated_stills

FRAMES = 5
VIDEO = np.random.default_rng(0).integers(0, 255, (FRAMES, 24, 32, 3), np.uint8)


@pytest.fixture
def labels():
    stack = np.zeros((FRAMES, 24, 32), np.uint16)
    for t, frame in enumerate(stack):
        frame[2:9, t : t + 7], frame[14:21, 12:19] = 2001, 2002
    return stack


def write(folder, pattern, frames, first=0):
    folder.mkdir(parents=True)
    for number, frame in enumerate(frames, first):
        Image.fromarray(frame).save(folder / pattern.format(number))


def read(*arguments, **selection):
    with open_annotated(*arguments, **selection) as (images, labels):
        assert (len(labels), labels.shape) == (len(images), images.shape)
        return np.array(list(labels))


def test_a_selection_applies_to_both(labels, tmp_path):
    tifffile.imwrite(tmp_path / "labels.tif", labels.astype("float32"))
    selected = read(VIDEO, tmp_path / "labels.tif", frames="1::2", roi="0:12,3:20", channel="red")
    np.testing.assert_array_equal(selected, labels[1::2, :12, 3:20].astype(np.int64), strict=True)
    np.testing.assert_array_equal(read(VIDEO, labels[3:], frames="3:"), labels[3:])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda stack: stack[1:], "labels for 4 frames, but the array has 5"),
        (lambda stack: stack[:, 1:], r"have shape \(23, 32\)"),
        (lambda stack: stack / 7, "not a label mask"),
        (lambda stack: VIDEO[..., 0], "not a label mask"),
        (lambda stack: None, "no labels"),
    ],
)
def test_labels_that_do_not_fit_are_refused(change, cause, labels):
    with pytest.raises(InputError, match=cause):
        read(VIDEO, change(labels))


@pytest.mark.parametrize("given", [".", "01", "01_GT"])
def test_the_challenges_outlines_get_the_markers_ids(given, labels, tmp_path):
    labels[2, 14:] = 0
    markers = np.zeros_like(labels)
    markers[:, 5, 5], markers[:2, 17, 15], markers[3:, 17, 15] = 1, 2, 3
    silver, gold = labels // 2000 * (7 + labels % 2), np.roll(labels[0] == 2002, 1, axis=0)
    silver[4, :3, 28:] = 5
    write(tmp_path / "01", "t{:03}.tif", VIDEO[..., 0])
    write(tmp_path / "01_GT/TRA", "man_track{:03}.tif", markers)
    write(tmp_path / "01_GT/SEG", "man_seg{:03}.tif", [gold.astype("uint16")])
    write(tmp_path / "01_ST/SEG", "man_seg{:03}.tif", silver)
    (tmp_path / "01_GT/TRA/man_track.txt").write_text("1 0 4 0\n2 0 1 0\n3 3 4 2\n")
    expected = labels.astype(int) % 2000
    expected[0, 14:], expected[4, :3, 28:] = 2 * gold[14:], -1
    np.testing.assert_array_equal(read(tmp_path / given), expected)


def test_of_several_sequences_one_must_be_chosen(labels, tmp_path):
    for name in ("01", "02"):
        write(tmp_path / name, "t{:03}.tif", VIDEO[..., 0])
        write(tmp_path / f"{name}_ST/SEG", "man_seg{:03}.tif", labels[: 5 if name == "01" else 3])
    np.testing.assert_array_equal(read(tmp_path / "01"), labels)
    with pytest.raises(InputError, match="holds 2 sequences"):
        read(tmp_path)
    with pytest.raises(InputError, match="labels for 3 frames"):
        read(tmp_path / "02")


@pytest.mark.parametrize(
    ("images", "instances", "first", "given"),
    [
        ("images/0002", "instances/0002", 1, "."),
        ("training/image_02/0000", "instances_txt/0000.txt", 0, "training/image_02/0000"),
        ("MOTS20-02/img1", "MOTS20-02/gt/gt.txt", 1, "MOTS20-02"),
    ],
)
def test_mots_gives_colour_frames_and_marks_what_was_not_annotated(
    images, instances, first, given, labels, tmp_path
):
    labels[:, :, 28:], labels[0] = 10_000, 0
    write(tmp_path / images, "{:06}.png", VIDEO, first)
    if instances.endswith(".txt"):
        coco = pytest.importorskip("pycocotools.mask")
        (tmp_path / instances).parent.mkdir()
        lines = (
            f"{t} {i} {i // 1000} 24 32 {coco.encode(np.asfortranarray(frame == i))['counts'].decode()}\n"
            for t, frame in enumerate(labels, first)
            for i in np.setdiff1d(frame, 0)
        )
        (tmp_path / instances).write_text("".join(lines))
    else:
        write(tmp_path / instances, "{:06}.png", labels, first)
    np.testing.assert_array_equal(read(tmp_path / given), np.where(labels == 10_000, -1, labels.astype(int)))
    with open_annotated(tmp_path / given) as (video, _):
        assert video.coloured
        np.testing.assert_array_equal(video.channels(2), np.moveaxis(VIDEO[2], -1, 0))


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).touch()


@pytest.mark.parametrize(
    ("image", "masks"),
    [
        ("a 1.tif", "a 1-masks.tif"),
        ("a.jpg", "a_cp_masks.png"),
        ("a.TIF", "a_label.tif"),
        ("images/a.tif", "masks/a.tif"),
        ("images/a.png", "labels/a_mask.tif"),
    ],
)
def test_stills_are_paired_with_their_masks(image, masks, tmp_path):
    touch(tmp_path, image, masks, "unlabelled.tif", "notes.txt", "._a-masks.tif")
    assert annotated_stills(tmp_path) == [(tmp_path / image, tmp_path / masks)]


def test_masks_without_their_image_are_refused(tmp_path):
    touch(tmp_path, "a.tif", "b-masks.tif")
    with pytest.raises(InputError, match="has no image named b"):
        annotated_stills(tmp_path)


@pytest.mark.parametrize("given", ["painted", "painted/day2_t003.tif"])
def test_painted_frames_are_placed_by_their_names(given, tmp_path):
    video, mask = np.random.default_rng(0).random((5, 16, 16)), np.pad(np.full((4, 4), 7, "uint8"), 6)
    (tmp_path / "painted").mkdir()
    tifffile.imwrite(tmp_path / "painted/day2_t003.tif", mask)
    with open_annotated(video, tmp_path / given, frames="1:5") as (_, labels):
        assert [frame.max() for frame in labels] == [0, 0, 7, 0]
    with pytest.raises(InputError, match="named for frame 3"), open_annotated(video[:2], tmp_path / given):
        pass
