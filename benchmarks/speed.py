"""Time everything that users call, beside the peers where there are any.

    python benchmarks/speed.py [predict models graph length link train simulate arithmetic]

Prints Markdown tables. Run it on an idle machine. `length` needs 3 GB of temporary disk space.
"""

import io
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import ZipFile

import numpy as np
import pandas as pd
import tifffile
from timing import PROGRAM, measured, print_table

import deeptrack_e2e
from deeptrack_e2e.metrics import gated_metrics
from deeptrack_e2e.runtime import registry
from deeptrack_e2e.simulate import SpotVideo, mie_clips, scene

Rows = Iterator[list[Any]]
# One setting for all videos. `accuracy.py` has trackpy at its best.
TRACKPY = """
import sys, tifffile, trackpy
trackpy.quiet()
points = trackpy.batch(tifffile.imread(sys.argv[1]), 7, minmass=300, processes=2, characterize=False)
trackpy.link(points, 5, memory=2).to_csv(sys.argv[2], index=False)
"""
LINKERS = {
    "trackpy": "import trackpy; trackpy.quiet(); linked = trackpy.link(points, 5, memory=2)",
    "LapTrack": """
from laptrack import LapTrack
tracker = LapTrack(cutoff=25, gap_closing_cutoff=50, gap_closing_max_frame_count=3)
linked = tracker.predict_dataframe(points, ["y", "x"], only_coordinate_cols=False)[0]
linked = linked.rename(columns={"track_id": "particle"})""",
}
PEER = (
    "import sys, pandas\npoints = pandas.read_csv(sys.argv[1])\n{}\nlinked.to_csv(sys.argv[2], index=False)"
)
PATIENCE = 3


def link_f1(table: Path, truth: Any) -> float:
    return gated_metrics(pd.read_csv(table), truth)["link_f1"]


def seconds_of(work: Callable[[], Any]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def predict(folder: Path) -> Rows:
    yield ["Frames", "Side", "Spots", "Seconds", "trackpy's over ours", "Link F1", "trackpy's", "MB"]
    source, ours, theirs = (folder / name for name in ("video.tif", "ours.csv", "theirs.csv"))
    for frames, side, count in (
        (20, 64, 4),
        (50, 256, 300),
        (1000, 512, 200),
        (40, 2048, 100),
        (40, 2048, 5000),
    ):
        video, truth = SpotVideo(frames, (side, side), count, seed=0).resolve()
        tifffile.imwrite(source, video)
        seconds, megabytes = measured(PROGRAM, "predict", "--overwrite", source, "-o", ours)
        ratio = measured(sys.executable, "-c", TRACKPY, source, theirs)[0] / seconds
        yield [frames, side, count, seconds, ratio, link_f1(ours, truth), link_f1(theirs, truth), megabytes]


def models(folder: Path) -> Rows:
    yield [
        "Model",
        "Frames",
        "Side",
        "Objects",
        "Command, s",
        "MB",
        "Python, first call, s",
        "Second call, s",
    ]
    own = shutil.copy(registry.locate("particles"), folder / "own.keras")
    colony = scene("yeast-phase", frames=4, side=256, count=40, seed=0).resolve()[0]
    for model in (*registry.manifest(), own):
        for frames, side, crowded in ((20, 64, False), (4, 2048, False), (4, 2048, True)):
            if model not in ("yeast", "cells"):
                video = SpotVideo(frames, (side, side), 5000 if crowded else 4, seed=0).resolve()[0]
            elif side == 64:
                video = scene("yeast-phase", frames=frames, side=side, count=2, walls=0, seed=0).resolve()[0]
            else:
                video = (
                    np.tile(colony, (1, 8, 8))
                    if crowded
                    else np.pad(colony, [(0, 0), *[(0, 1792)] * 2], "median")
                )
            tifffile.imwrite(source := folder / "video.tif", video, photometric="minisblack")
            command = PROGRAM, "predict", "--overwrite", source, "--model", model, "-o", folder / "ours.csv"
            if model == own and side == 64:
                yield ["own, first use", frames, side, "", *measured(*command), "", ""]
            cost = measured(*command)
            calls = [seconds_of(lambda: deeptrack_e2e.track(video, model)) for _ in range(2)]  # noqa: B023
            yield [
                Path(model).stem,
                frames,
                side,
                round(len(pd.read_csv(command[-1])) / frames),
                *cost,
                *calls,
            ]


def graph(folder: Path) -> Rows:
    from deeptrack_e2e.detection.graph.apr import image_graph
    from deeptrack_e2e.training.samples import prepare

    yield [
        "Frames",
        "Side",
        "Spots",
        "`--apr-error`",
        "Nodes a frame",
        "`gnn-mie`, ms a frame",
        "Its MB",
        "`mvae-mie`, ms a frame",
    ]
    source, output = folder / "video.tif", folder / "ours.csv"
    sparse = [(32, 256, 10, 4), (32, 512, 10, 4), (16, 1024, 10, 4), (8, 2048, 10, 4), (8, 2048, 10, 16)]
    # The last is the worst case, with a node for each pixel.
    for frames, side, count, error in (*sparse, (8, 2048, 1000, 4), (6, 256, 2500, 0.01)):
        video = SpotVideo(frames, (side, side), count, width=1.2, contrast=80, seed=0).resolve()[0]
        tifffile.imwrite(source, video)
        nodes = len(image_graph(prepare(video[:1])[0][..., 0], error, 2).nodes)
        megabytes = measured(
            PROGRAM,
            "predict",
            "--overwrite",
            source,
            "--model",
            "gnn-mie",
            "--apr-error",
            error,
            "-o",
            output,
        )[1]
        ours, theirs = (
            min(seconds_of(partial(deeptrack_e2e.track, video, diameter=4, **options)) for _ in range(2))
            for options in ({"model": "gnn-mie", "apr_error": error}, {"model": "mvae-mie"})
        )
        yield [
            frames,
            side,
            count,
            error,
            nodes,
            round(1e3 * ours / frames),
            megabytes,
            round(1e3 * theirs / frames),
        ]


def length(folder: Path) -> Rows:
    yield ["Frames of 512 x 512 with 200 spots", "Seconds", "MB", "Rows"]
    video = (SpotVideo(250, (512, 512), 200, seed=0).resolve()[0] // 2).astype("uint8")
    there_and_back = [*video, *video[::-1]]
    for frames in (1000, 10_000):
        pages = (there_and_back[index % len(there_and_back)] for index in range(frames))
        tifffile.imwrite(folder / "video.tif", pages, shape=(frames, 512, 512), dtype="uint8", bigtiff=True)
        cost = measured(PROGRAM, "predict", "--overwrite", folder / "video.tif", "-o", folder / "ours.csv")
        yield [frames, *cost, len(pd.read_csv(folder / "ours.csv", usecols=["frame"]))]


def link(folder: Path) -> Rows:
    yield [
        "Frames",
        "Points a frame",
        "Command, s",
        "Python, s",
        "Link F1",
        *(f"{name}'s time over ours; F1" for name in LINKERS),
    ]
    source, output, rng = folder / "points.csv", folder / "linked.csv", np.random.default_rng(0)
    for frames, count in ((20, 10), (1000, 1000), (100, 10_000)):
        paths = rng.uniform(0, 25 * count**0.5, (count, 2)) + rng.normal(0, 1.2, (frames, count, 2)).cumsum(
            axis=0
        )
        frame, particle = np.divmod(np.arange(frames * count), count)
        truth = pd.DataFrame(
            {"frame": frame, "particle": particle, "y": paths[..., 0].ravel(), "x": paths[..., 1].ravel()}
        )
        (points := truth.drop(columns="particle").round(4)).to_csv(source, index=False)
        ours = measured(PROGRAM, "link", "--overwrite", source, "-o", output)[0]
        row = [frames, count, ours, seconds_of(lambda: deeptrack_e2e.link(points)), link_f1(output, truth)]
        for code in LINKERS.values():
            theirs = measured(sys.executable, "-c", PEER.format(code), source, output, limit=PATIENCE * ours)[
                0
            ]
            row.append(
                f"{theirs / ours:.3g}; {link_f1(output, truth):.3f}"
                if theirs < np.inf
                else f"over {PATIENCE}"
            )
        yield row


def train(folder: Path) -> Rows:
    from deeptrack_e2e._tensorflow import keras

    class Clock(keras.callbacks.Callback):
        def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
            steps.append((time.perf_counter(), logs["waited"]))

    yield ["Training", "Seconds to the first step", "Steps a second", "Share of the time waiting for data"]
    for name, model, pipeline in (
        ("`MVAETracker` on Mie spheres", deeptrack_e2e.models.MVAETracker(), mie_clips()),
        ("`GNNTracker` on Mie spheres", deeptrack_e2e.models.GNNTracker(), mie_clips()),
        (
            "`SymmetricTracker` on `amoeboids`",
            deeptrack_e2e.models.SymmetricTracker(),
            scene("amoeboids", frames=30),
        ),
    ):
        steps: list[tuple[float, float]] = []
        start = time.perf_counter()
        model.fit(pipeline, epochs=15, callbacks=[Clock()], verbose=False, seed=0)
        (first, _), (last, _) = steps[0], steps[-1]
        yield [
            name,
            first - start,
            (len(steps) - 1) / (last - first),
            sum(w for _, w in steps[1:]) / (last - first),
        ]


def simulate(folder: Path) -> Rows:
    yield ["Scene", "20 frames of 64 x 64, s", "4 frames of 2048 x 2048, sparse, s", "Crowded, s"]
    for name in ("spots", "amoeboids", "yeast-phase"):
        sizes = (20, 64, 2), (4, 2048, 10), (4, 2048, 2000)
        options = (("--frames", frames, "--side", side, "--count", count) for frames, side, count in sizes)
        yield [
            name,
            *(measured(PROGRAM, "simulate", name, *o, "-o", folder / f"{name}.tif")[0] for o in options),
        ]


def arithmetic(folder: Path) -> Rows:
    import onnx
    import onnxruntime
    from threadpoolctl import threadpool_limits

    from deeptrack_e2e.api.networks import load_network
    from deeptrack_e2e.data.spec import SLIM_GRAPH
    from deeptrack_e2e.detection.particles.candidates import graph_inputs
    from deeptrack_e2e.training.samples import prepare

    yield ["On one core", "ms", "GFLOP/s", "Share of a large matrix product's"]
    square = np.ones((2048, 2048), "float32")
    with threadpool_limits(1):
        best = min(seconds_of(lambda: square @ square) for _ in range(5))
    peak = 2 * 2048**3 / best / 1e9
    yield ["A product of 2048 x 2048 matrices", 1e3 * best, peak, 1.0]
    frame = prepare(SpotVideo(1, (512, 512), 200, seed=0).resolve()[0])[0]
    for name, part in (("particles", "detect"), ("particles", SLIM_GRAPH), ("yeast", "segment")):
        network = load_network(name)
        graph = onnx.load_from_string(ZipFile(io.BytesIO(network.exported())).read(f"{part}.onnx"))
        given = [frame] if name == "yeast" else graph_inputs(frame, network.spec)[: len(graph.graph.input)]
        kernels = {weights.name: weights.dims for weights in graph.graph.initializer}
        products = [n for n in graph.graph.node if n.op_type in ("Conv", "MatMul") and n.input[1] in kernels]
        graph.graph.output.extend(onnx.ValueInfoProto(name=node.output[0]) for node in products)
        session = onnxruntime.InferenceSession(graph.SerializeToString())
        feed = {end.name: array for end, array in zip(graph.graph.input, given, strict=True)}
        outputs = session.run([node.output[0] for node in products], feed)
        work = sum(
            2 * o.size / o.shape[1] * np.prod(kernels[n.input[1]])
            for n, o in zip(products, outputs, strict=True)
        )
        best = min(seconds_of(partial(network.graphs[part], *given)) for _ in range(30))
        yield [f"`{name}`, `{part}`, 512 x 512", 1e3 * best, work / best / 1e9, work / best / 1e9 / peak]


if __name__ == "__main__":
    tables = {
        table.__name__: table for table in (predict, models, graph, length, link, train, simulate, arithmetic)
    }
    with TemporaryDirectory() as scratch:
        for name in sys.argv[1:] or tables:
            rows = tables[name](Path(scratch))
            print_table(next(rows), rows)
