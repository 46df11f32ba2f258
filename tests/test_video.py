import av
import imageio.v3 as iio
import numpy as np
import pytest
import tifffile

from deeptrack_e2e import InputError
from deeptrack_e2e.io.video import open_video


def rgb(video):
    return np.stack([video] * 3, axis=-1)


def write_appended(path, video, **options):
    for frame in video:
        tifffile.imwrite(path, frame, append=True, **options)


def write_folder(path, video, suffix=".png"):
    path.mkdir()
    (path / "notes.txt").write_text("60x")
    (path / f"._f1{suffix}").write_text("resource fork")
    for number, frame in enumerate(video, 1):
        iio.imwrite(path / f"f{number}{suffix}", frame)


def write_movie(path, video, codec="libx264", pixels="yuv420p", **options):
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, rate=av.utils.Fraction(30000, 1001))
        stream.height, stream.width, stream.pix_fmt = *video.shape[1:], pixels
        for frame in video:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="gray")))
        container.mux(stream.encode())


FORMS = {
    "plain.tif": tifffile.imwrite,
    "imagej.tif": lambda p, v: tifffile.imwrite(p, v, imagej=True, metadata={"axes": "TYX"}),
    "one-directory.tif": lambda p, v: tifffile.imwrite(p, v, imagej=True, truncate=True),
    "as-depth.tif": lambda p, v: tifffile.imwrite(p, v, imagej=True, metadata={"axes": "ZYX"}),
    "big-endian.tif": lambda p, v: tifffile.imwrite(p, v.astype("uint16"), byteorder=">"),
    "stack.ome.tif": lambda p, v: tifffile.imwrite(p, v, metadata={"axes": "TYX"}),
    "lzw.TIFF": lambda p, v: tifffile.imwrite(p, v, compression="lzw", bigtiff=True),
    "rgb.tif": lambda p, v: tifffile.imwrite(p, rgb(v), photometric="rgb"),
    "planar.tif": lambda p, v: tifffile.imwrite(
        p, np.stack([v] * 3, 1), photometric="rgb", planarconfig="separate"
    ),
    "appended.tif": write_appended,
    "appended-bare.tif": lambda p, v: write_appended(p, v, metadata=None),
    "pngs": write_folder,
    "tiffs": lambda p, v: write_folder(p, v, ".tif"),
    "lossless.avi": lambda p, v: write_movie(p, v, "ffv1", "gray"),
    "array.npy": lambda p, v: np.save(p, v[..., None]),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_frames_in_any_order(name, clip, tmp_path):
    FORMS[name](tmp_path / name, clip)
    with open_video(tmp_path / name) as video:
        assert (len(video), video.shape) == (len(clip), clip.shape[1:])
        np.testing.assert_array_equal(video[7], clip[7])
        np.testing.assert_array_equal(list(video), clip)


@pytest.mark.parametrize("length", [3, 4])
def test_a_short_grey_clip_saved_as_colour_planes_is_a_clip(length, clip, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", clip[:length], photometric="rgb", planarconfig="separate")
    with open_video(tmp_path / "a.tif") as video:
        np.testing.assert_array_equal(list(video), clip[:length])


def test_a_movie_gives_each_frame_once_and_seeks_exactly(tmp_path):
    number = np.arange(600)
    bits = (number[:, None] >> np.arange(10) & 1).astype("uint8") * 200
    write_movie(
        tmp_path / "a.mp4", np.broadcast_to(np.repeat(bits, 16, axis=1)[:, None], (600, 16, 160)).copy()
    )

    def count(frame):
        return (frame[8, 8::16] > 100) @ 2 ** np.arange(10)

    with open_video(tmp_path / "a.mp4") as video:
        assert [count(video[index]) for index in (3, 420, 421, 100)] == [3, 420, 421, 100]
        assert [count(frame) for frame in video] == list(number)


@pytest.mark.parametrize("source", [lambda v: v, list, rgb, lambda v: list(v[..., None])])
def test_arrays_and_lists_are_videos(source, clip):
    np.testing.assert_array_equal(list(open_video(source(clip))), clip)


TRUNCATED = {name: FORMS[name] for name in FORMS if "." in name and "appended" not in name} | {
    "appended.tif": write_appended,
    "plain.mp4": write_movie,
    "streamable.mp4": lambda p, v: write_movie(p, v, movflags="faststart"),
}


@pytest.mark.parametrize("share", [0, 0.6, 0.85])
@pytest.mark.parametrize("name", TRUNCATED)
def test_a_truncated_file_is_refused_and_never_read_short(name, share, clip, tmp_path):
    path = tmp_path / name
    TRUNCATED[name](path, clip)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=rf"{name} is (truncated|damaged)"), open_video(path) as video:
        list(video)


def test_channels_beside_time_are_named_and_not_guessed(clip, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.stack([clip] * 2, 1), imagej=True, metadata={"axes": "TCYX"})
    with pytest.raises(InputError, match=r"time \(12\) and channels \(2\)"):
        open_video(tmp_path / "a.tif")


def test_images_of_unequal_size_are_refused(clip, tmp_path):
    write_folder(tmp_path / "a", [clip[0], clip[1, :20]])
    with pytest.raises(InputError, match="frame 1 has shape"):
        list(open_video(tmp_path / "a"))


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.zeros((2, 2, 20, 20)), "say what is not time"),
        (np.zeros(20), "has shape"),
        (np.zeros((0, 20, 20)), "no frames"),
        (np.zeros((5, 5, 20)), "sides must be"),
        (np.broadcast_to(0, (2, 17000, 20)), "sides must be"),
        (np.zeros((2, 20, 20), complex), "not intensities"),
    ],
)
def test_arrays_that_are_no_video_are_refused(array, cause):
    with pytest.raises(InputError, match=cause):
        list(open_video(array))
