"""Makes SINETRA's springs video and tracks it with KOFT. `sinetra.py` runs it, in the peers' environment.

    python -P benchmarks/springs.py STEM SEED FRAMES SIDE AXES

Writes STEM.tif, the truth STEM.csv, KOFT's tracks STEM.koft.csv and its seconds STEM.koft.txt. The settings
of the simulator and of KOFT are those of the SINETRA paper (Reme et al., arXiv:2411.09462).
"""

import sys
import time
from pathlib import Path

import byotrack
import cv2
import numpy as np
import pandas as pd
import tifffile
from byotrack.implementation.detector.wavelet import WaveletDetector
from byotrack.implementation.linker.frame_by_frame import koft
from byotrack.implementation.optical_flow import opencv, skimage
from byotrack.implementation.refiner.interpolater import ForwardBackwardInterpolater
from sinetra import emission, motion, simulator
from sinetra.particle import GaussianParticlesConfig
from sinetra.random import enforce_all_seeds
from skimage.registration import optical_flow_tvl1
from threadpoolctl import threadpool_limits

# By the number of axes.
AMPLITUDE, GRID, DRIFT = {2: 30.0, 3: 20.0}, {2: 100, 3: 30}, {2: 30.0, 3: 6.0}
GLOW = {2: (20.0, 60.0, 0.15), 3: (10.0, 30.0, 0.3)}
WAVELET_THRESHOLD, FLOW_ERROR = {2: 2.5, 3: 6.0}, {2: 1.0, 3: 2.0}


def tissue(side: int, axes: int) -> simulator.Simulator:
    pulls = motion.ElasticNoiseConfig(contraction=motion.RandomContractionConfig(40.0, 10, AMPLITUDE[axes]))
    moves = motion.MotionConfig(
        ["shape_variation", "local_rotation", "elastic_motion"],
        motion.ShapeVariationConfig(noise=0.05),
        motion.LocalRotationConfig(noise=0.1),
        elastic_motion=motion.ElasticMotionConfig(grid_step=GRID[axes], noise=pulls),
    )
    config = simulator.SimulatorConfig(
        shape=(side,) * axes,
        base_video=simulator.VideoConfig(),
        imaging_config=simulator.ImagingConfig(delta=50.0),
        particle=GaussianParticlesConfig(1000, 1.0, 3.0, 3.0),
        background=GaussianParticlesConfig(400, *GLOW[axes]),
        emission=emission.EmissionConfig(),
        motion=moves,
        global_motion=motion.GlobalMotionConfig(noise_position=DRIFT[axes], noise_theta=0.15),
    )
    return simulator.Simulator.from_config(config)


def by_koft(video: np.ndarray) -> np.ndarray:
    """Each track's position in each frame, or NaN."""
    axes, scaled = video.ndim - 1, video[..., None].astype("float32") / 255
    detector = WaveletDetector(1, WAVELET_THRESHOLD[axes], min_area=7.5, batch_size=5 if axes == 2 else 1)
    flow = (
        opencv.OpenCVOpticalFlow(cv2.FarnebackOpticalFlow.create(winSize=20), 4)
        if axes == 2
        else skimage.SkimageOpticalFlow(optical_flow_tvl1, 4, parameters={"attachment": 5.0, "num_warp": 2})
    )
    errors = {"detection_std": 3.0, "process_std": 1.5, "flow_std": FLOW_ERROR[axes]}
    specs = koft.KOFTLinkerParameters(
        7.0, n_gap=7, association_method="opt_smooth", cost="euclidean", **errors
    )
    linked = koft.KOFTLinker(specs, flow).run(scaled, detector.run(scaled))
    return byotrack.Track.tensorize(
        ForwardBackwardInterpolater().run(scaled, linked), (0, len(video))
    ).numpy()


def save(paths: np.ndarray, name: str) -> None:
    rows = pd.MultiIndex.from_product(map(range, paths.shape[:2]), names=["frame", "particle"])
    axes = list("zyx"[-paths.shape[2] :])
    pd.DataFrame(paths.reshape(-1, len(axes)), rows, axes).dropna().to_csv(name)


def main(stem: str, seed: int, frames: int, side: int, axes: int) -> None:
    enforce_all_seeds(seed)
    video, truth = np.empty((frames, *(side,) * axes), "uint8"), []
    with threadpool_limits(1):
        scene = tissue(side, axes)
        for image in video:
            image[:] = np.rint(255 * scene.generate_image().numpy())
            truth.append(np.array(scene.particles.mu.numpy()))
            scene.update()
    tifffile.imwrite(f"{stem}.tif", video, imagej=True, metadata={"axes": "T" + "ZYX"[-axes:]})
    save(np.stack(truth), f"{stem}.csv")
    start = time.perf_counter()
    save(by_koft(video), f"{stem}.koft.csv")
    Path(f"{stem}.koft.txt").write_text(f"{time.perf_counter() - start}")


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
