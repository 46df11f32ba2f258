"""Mie spheres diffusing under a brightfield microscope: Jägenstedt (2023), section 3.4."""

import numpy as np

from deeptrack_e2e.errors import check_choice
from deeptrack_e2e.simulate._deeptrack import dt
from deeptrack_e2e.simulate.positions import positioned

_RANDOM_SHARES = {"fixed": 0.0, "random": 1.0, "both": 0.5}
_SECONDS_A_FRAME = 0.1
_PIXELS_A_METRE = 1e7


def mie_clips(
    radii: str = "both",
    sequence_length: int = 3,
    image_size: int = 64,
    with_positions: bool = False,
) -> dt.Feature:
    """The pipeline of Jägenstedt (2023): clips of 2 to 5 spheres, as a list of frames (H, W, 1).

    Args:
        radii: "fixed" is 1 µm, "random" is 0.5 to 2 µm, and "both" picks one of the two for each sphere.
        sequence_length: Frames in a clip.
        image_size: The side of a frame in pixels.
        with_positions: Resolve to (frames, positions) instead, with each frame's (y, x) as (n, 2).
    """
    check_choice("radii", radii, _RANDOM_SHARES)
    random_share = _RANDOM_SHARES[radii]

    def diffuse(previous_value: np.ndarray, diffusion_constant: float) -> np.ndarray:
        step = np.sqrt(diffusion_constant * _SECONDS_A_FRAME) * _PIXELS_A_METRE
        return np.clip(previous_value + np.random.randn(2) * step, 0, image_size)

    sphere = dt.MieSphere(
        diffusion_constant=lambda: np.random.uniform(1e-13, 1e-12),
        refractive_index=1.55,
        radius=lambda: np.random.uniform(0.5e-6, 2e-6) if np.random.rand() < random_share else 1e-6,
        z=lambda: np.random.uniform(-2, 2) * dt.units.um,
        position=lambda: np.random.uniform(5, image_size - 5, 2),
    )
    optics = dt.Brightfield(
        NA=0.4,
        magnification=5,
        resolution=3e-6,
        wavelength=0.6e-6,
        output_region=(0, 0, image_size, image_size),
    )
    spheres = sphere.to_sequential(position=diffuse) ^ (lambda: np.random.randint(2, 6))
    clips = dt.Sequence(optics(spheres) >> dt.Gaussian(sigma=0.1), sequence_length=sequence_length)
    return positioned(clips) if with_positions else clips
