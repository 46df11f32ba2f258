"""Tracks and videos whose answers are known."""

import numpy as np

from deeptrack_e2e.tracks import Tracks


def tracks_at(positions, **settings):
    """Tracks from (T, n, 2) or (T, n, 3), where NaN means unseen."""
    frame, place = np.nonzero(np.isfinite(positions).all(axis=-1))
    axes = dict(zip("xyz", positions[frame, place].T[::-1], strict=False))
    return Tracks({"frame": frame, "particle": place + 1, **axes, "score": np.ones(len(frame))}, settings)


def walks(rng, frames, count, D=0.5, noise=0.0, missing=0.0, dimensions=2):
    shape = (frames, count, dimensions)
    positions = np.cumsum(rng.normal(size=shape) * np.sqrt(2 * np.reshape(D, (-1, 1))), axis=0)
    positions += rng.normal(size=shape) * np.reshape(noise, (-1, 1))
    positions[rng.random(shape[:2]) < missing] = np.nan
    return positions


def stage(rng, frames):
    """A stage that creeps and shakes."""
    return np.cumsum([0.3, -0.4] + 0.5 * rng.normal(size=(frames, 1, 2)), axis=0)


def trapped(rng, frames, count, radius, relaxation, noise):
    kept = np.exp(-1 / relaxation)
    positions = rng.normal(size=(frames, count, 2)) * radius / 2
    for frame in range(1, frames):
        positions[frame] = kept * positions[frame - 1] + np.sqrt(1 - kept**2) * positions[frame]
    return positions + noise * rng.normal(size=positions.shape)


def swimmers(rng, frames, count, speed=2.0, turning=0.1, spread=np.pi):
    angle = rng.uniform(-spread, spread, count) + np.cumsum(rng.normal(0, turning, (frames, count)), axis=0)
    return np.cumsum(speed * np.stack([np.sin(angle), np.cos(angle)], axis=-1), axis=0)


def discs(positions, area=100.0, **settings):
    """Cells whose areas are (T, n), or one number."""
    tracks = tracks_at(positions, **settings)
    area = np.broadcast_to(area, positions.shape[:2])[np.isfinite(positions).all(axis=-1)]
    return Tracks(tracks.columns | {"area": area, "major_axis": 2 * np.sqrt(area / np.pi)}, settings)


def dividing(rng, frames, founders, mean=30, spread=0.3):
    """A colony whose cycles are log-normal, with the median `mean`. Cells grow from 100 to 200."""
    waiting, rows = [(-int(rng.integers(mean)), -1) for _ in range(founders)], []
    for cell, (birth, mother) in enumerate(waiting, 1):
        length = max(round(mean * rng.lognormal(0, spread)), 1 - birth, 2)
        seen = range(max(birth, 0), min(birth + length, frames))
        rows += [(frame, cell, mother, 100 * 2 ** ((frame - birth) / length)) for frame in seen]
        waiting += [(birth + length, cell)] * 2 * (birth + length < frames)
    frame, particle, parent, area = np.array(rows).T
    whole = {"frame": frame.astype(int), "particle": particle.astype(int), "parent": parent.astype(int)}
    return Tracks(whole | {"y": 50 + 0 * area, "x": 50 + 0 * area, "area": area}, {"shape": [100, 100]})


def stamped(tracks, seconds):
    return Tracks(tracks.columns | {"time_s": seconds[tracks.columns["frame"]]}, tracks.settings)


def molecules(rng, D, fractions, count=3000, frames=12, depth=np.inf, noise=0.03, blur=1, lifetime=8):
    """In a slab within 4 µm, at 100 fps and 1 µm a pixel. One that comes back into focus gets a new id."""
    state = rng.choice(len(D), count, p=fractions)
    place = walks(rng, frames * blur, count, np.take(D, state) * 0.01 / blur, dimensions=3)
    place = place.reshape(frames, blur, count, 3).mean(axis=1) + rng.uniform(0, 4, (count, 3))
    seen = (place[..., 0] % 4 < depth) & (np.arange(frames)[:, None] < rng.exponential(lifetime, count))
    molecule, frame = np.nonzero(seen.T)
    particle = np.cumsum((np.diff(molecule, prepend=-1) > 0) | (np.diff(frame, prepend=0) > 1))
    y, x = rng.normal(place[frame, molecule, 1:], noise).T
    columns = {"frame": frame + 2 * molecule, "particle": particle, "y": y, "x": x, "truth": state[molecule]}
    return Tracks(columns | {"score": 1 + 0 * y}, {"pixel_size": 1, "frame_interval": 0.01})


def alternating(rng, frames, count, off, on):
    """(T, n): whether each is in a state that it leaves with the chance `off` and enters with `on`."""
    state = np.empty((frames, count), bool)
    state[0] = rng.random(count) < on / (on + off)
    for frame in range(1, frames):
        state[frame] = state[frame - 1] ^ (rng.random(count) < np.where(state[frame - 1], off, on))
    return state


def motors(rng, frames=200, count=20, speed=1.0, noise=0.3):
    """Runs of 30 frames between pauses of 20, each track along a line of its own."""
    moving = (np.arange(frames)[:, None] + rng.integers(50, size=count)) % 50 < 30
    heading = swimmers(rng, 1, count, speed, 0)
    return np.cumsum(moving[..., None] * heading, axis=0) + rng.normal(0, noise, (frames, count, 2))


def fluorophores(rng, counts, frames=120, width=1.3, photons=600, lifetime=25, side=96):
    """Still spots on a grid, and their video with shot noise. Tracks end with their last fluorophore."""
    places = (np.indices((side // 24,) * 2).reshape(2, -1).T * 24 + 12)[: len(counts)] + rng.random(2)
    # Steps that come within a few frames of each other can't be told apart, so none do.
    ends = [np.cumsum(4 + rng.exponential(lifetime / np.arange(count, 0, -1))) for count in counts]
    alive = np.array([(np.arange(frames)[:, None] < each).sum(axis=1) for each in ends]).T
    y, x = np.indices((side, side))[..., None] - places.T[:, None, None]
    spots = np.exp(-(y**2 + x**2) / (2 * width**2)) * photons / (2 * np.pi * width**2)
    video = rng.poisson(10 + np.einsum("yxn,tn->tyx", spots, alive)).astype("uint16")
    return tracks_at(np.where(alive[..., None] > 0, places, np.nan), frames=[0, frames, 1]), video, alive
