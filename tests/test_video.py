import subprocess
import sys
import types
from fractions import Fraction

import av
import imagecodecs
import imageio.v3 as iio
import numpy as np
import pytest
import tifffile
from PIL import Image

from deeptrack_e2e import InputError
from deeptrack_e2e.io.video import open_labels, open_video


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
        stream = container.add_stream(codec, rate=Fraction(30000, 1001))
        encoder = stream.codec_context
        encoder.height, encoder.width, encoder.pix_fmt = *video.shape[1:], pixels
        for frame in video:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="gray")))
        container.mux(stream.encode())


def write_gif(path, video):
    first, *rest = map(Image.fromarray, video)
    first.save(path, save_all=True, append_images=rest)


def write_ome_in_parts(path, video):
    """Each half in a file of its own, as Micro-Manager does past 4 GB."""
    names = [path.name, "rest.ome.tif"]
    parts = "".join(
        f'<TiffData FirstT="{6 * n}" PlaneCount="6"><UUID FileName="{name}">urn:uuid:{n}</UUID></TiffData>'
        for n, name in enumerate(names)
    )
    for n, name in enumerate(names):
        description = (
            f'<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" '
            f'UUID="urn:uuid:{n}"><Image><Pixels DimensionOrder="XYCZT" Type="uint8" SizeX="64" SizeY="48" '
            f'SizeC="1" SizeZ="1" SizeT="12"><Channel ID="Channel:0"/>{parts}</Pixels></Image></OME>'
        )
        tifffile.imwrite(
            path.with_name(name), video[6 * n : 6 * n + 6], description=description, metadata=None
        )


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
    "rgba.tif": lambda p, v: tifffile.imwrite(p, np.stack([v, v, v, 0 * v + 255], -1), photometric="rgb"),
    "last-axis.tif": lambda p, v: tifffile.imwrite(p, v[..., None]),
    "rgb.ome.tif": lambda p, v: tifffile.imwrite(p, rgb(v), photometric="rgb", metadata={"axes": "TYXS"}),
    "parts.ome.tif": write_ome_in_parts,
    "zstd-tiles.tif": lambda p, v: tifffile.imwrite(p, v, compression="zstd", tile=(16, 32)),
    "deflate.tif": lambda p, v: tifffile.imwrite(p, v / 1, compression="zlib", predictor=True),
    "packbits.tif": lambda p, v: tifffile.imwrite(p, v, compression="packbits"),
    "jpeg2000.tif": lambda p, v: tifffile.imwrite(p, v, compression="jpeg2000"),
    "animated.gif": write_gif,
    "lossless.mov": lambda p, v: write_movie(p, v, "png", "rgb24"),
    "appended-pairs.tif": lambda p, v: write_appended(p, v.reshape(6, 2, *v.shape[1:])),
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
        np.testing.assert_array_equal(video.channels(2), clip[2:3])
        assert not video.coloured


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
        assert video.calibration.frame_interval is None
        assert video.clock is None
        assert not video.coloured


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


def test_colours_are_averaged_or_chosen_and_keep_all_their_bits(tmp_path):
    image = np.random.default_rng(0).integers(0, 2**16, (9, 11, 3), np.uint16)
    imagecodecs.imwrite(tmp_path / "a.png", image)
    with open_video(tmp_path / "a.png") as video, open_video(tmp_path / "a.png", channel="blue") as blue:
        assert video.coloured
        np.testing.assert_allclose(video[0], image.mean(axis=-1), rtol=1e-6)
        np.testing.assert_array_equal(video.channels(0), np.moveaxis(image, -1, 0))
        np.testing.assert_array_equal(blue[0], image[..., 2])


@pytest.mark.parametrize("count", [2, 5])
@pytest.mark.parametrize("save", [np.save, tifffile.imwrite])
def test_a_short_last_axis_holds_channels(count, save, clip, tmp_path):
    path, stack = tmp_path / ("a.npy" if save is np.save else "a.tif"), clip[..., None] + np.arange(count)
    save(path, stack)
    with open_video(path, channel=1) as video:
        np.testing.assert_array_equal(list(video), stack[..., 1])


@pytest.mark.parametrize("name", ["palette.png", "palette.tif", "wide.tif", "wide.png", "grey-as-rgb.png"])
def test_labels_keep_their_numbers(name, tmp_path):
    labels = np.arange(120, dtype=np.uint8).reshape(10, 12)
    labels = {"wide.tif": labels + np.uint32(2**32 - 200), "wide.png": labels * np.uint16(500)}.get(
        name, labels
    )
    image = Image.fromarray(rgb(labels) if "rgb" in name else labels)
    if "palette" in name:
        image.putpalette(np.random.default_rng(0).bytes(768))
    tifffile.imwrite(tmp_path / name, labels) if name == "wide.tif" else image.save(tmp_path / name)
    for source in (tmp_path / name, tmp_path):
        with open_labels(source) as stack:
            assert stack[0].dtype.kind in "ui"
            np.testing.assert_array_equal(stack[0], labels)


def test_labels_painted_in_colours_of_one_brightness_stay_apart():
    frame = np.zeros((8, 8, 3), np.uint8)
    frame[[1, 2, 3], 0, [0, 1, 2]] = 255
    labels = open_labels(frame)[0]
    assert (len(np.unique(labels)), labels[0, 0]) == (4, 0)


@pytest.mark.parametrize(
    "description",
    [
        "ImageJ=1.53t\nimages=900000000\nframes=900000000\n",
        '<?xml version="1.0"?><OME><Image><Pixels DimensionOrder="XYCZT" Type="uint8" SizeX="64" SizeY="48" '
        'SizeC="1" SizeZ="1" SizeT="900000000"><TiffData/></Pixels></Image></OME>',
        '{"shape": [900000000, 48, 64]}',
    ],
)
def test_a_header_that_claims_too_many_frames_is_refused(description, clip, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", clip[0], description=description, metadata=None)
    with pytest.raises(InputError, match="the limit is 1,000,000"):
        open_video(tmp_path / "a.tif")


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
@pytest.mark.parametrize("name", ["a.npy", "a.tif"])
def test_reading_takes_no_more_memory_for_more_frames_and_no_pandas(name, tmp_path):
    (np.save if name == "a.npy" else tifffile.imwrite)(tmp_path / name, np.ones((1000, 256, 256), np.uint8))
    script = (
        "import re, sys; from deeptrack_e2e.io.video import open_video;"
        "peak = lambda: int(re.search(r'VmHWM:\\s*(\\d+)', open('/proc/self/status').read())[1]);"
        "video = open_video(sys.argv[1]); before = peak(); total = sum(int(f.sum()) for f in video);"
        "print(total, peak() - before, int('pandas' in sys.modules))"
    )
    total, kilobytes, pandas = map(
        int, subprocess.check_output([sys.executable, "-c", script, tmp_path / name]).split()
    )
    assert (total, pandas) == (1000 * 256 * 256, 0)
    assert kilobytes < 16_000


def test_a_nikon_files_loops_are_its_axes(tmp_path, monkeypatch):
    """No library writes ND2, so this stands in for the reader's."""
    stack, plain = np.arange(3 * 4 * 2 * 80).reshape(3, 4, 2, 8, 10), types.SimpleNamespace
    channels = [plain(channel=plain(name=name), volume=plain(axesCalibrated=[True] * 3)) for name in "ab"]
    file = plain(
        sizes=dict(zip("TZCYX", stack.shape, strict=True)),
        is_legacy=False,
        metadata=plain(channels=channels),
        voxel_size=lambda: (0.2, 0.2, 1),
        read_frame=lambda number: stack[divmod(number, 4)],
        frame_metadata=lambda number: plain(channels=[plain(time=plain(relativeTimeMs=50 * number))]),
        close=lambda: None,
    )
    monkeypatch.setitem(sys.modules, "nd2", plain(ND2File=lambda handle: file))
    (tmp_path / "a.nd2").touch()
    with open_video(tmp_path / "a.nd2", z=3, channel="b") as video:
        np.testing.assert_array_equal(list(video), stack[:, 3, 1])
        assert (video.calibration.pixel_size, video.calibration.frame_interval) == (0.2, 0.2)


def test_a_movie_whose_title_is_not_utf8_opens(clip, tmp_path):
    with av.open(tmp_path / "a.avi", "w") as container:
        container.metadata["title"] = "1 ?m beads"
        stream = container.add_stream("ffv1", 10, width=64, height=48, pix_fmt="gray")
        for frame in [*(av.VideoFrame.from_ndarray(pixels, "gray") for pixels in clip), None]:
            container.mux(stream.encode(frame))
    content = (tmp_path / "a.avi").read_bytes()
    assert b"1 ?m" in content
    (tmp_path / "a.avi").write_bytes(content.replace(b"1 ?m", "1 µm".encode("latin-1")))
    with open_video(tmp_path / "a.avi") as video:
        np.testing.assert_array_equal(video[3], clip[3])
