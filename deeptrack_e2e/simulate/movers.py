"""The synthetic sets of Szabó's dissertation: arrows and amoeboids."""

from dataclasses import dataclass, field
from itertools import count as counting
from typing import Any

import cv2
import numpy as np

from deeptrack_e2e.simulate._deeptrack import dt
from deeptrack_e2e.simulate.colony import direction

_ANGLES = np.linspace(0, 2 * np.pi, 48, endpoint=False)
# Along and across the heading, about the centroid, with the area of a disc of unit diameter.
_ARROW = np.array([[4, 0], [-2, 1], [-2, -1]]) * [1 / 3, np.pi / 8]
_LOBES, _FRAMES_A_SHAPE = 6, 4
_SUBPIXEL_BITS = 4
_CLUMPED_STEP = 4 / 47


class MovingShapes(dt.Feature):
    """Shapes that cross the field of view. When one leaves, another enters.

    Resolves to (frames, labels, parents): uint8 (T, H, W), ids (T, H, W), and an empty dict.

    Args:
        frames: T.
        side: H and W.
        count: The number of objects.
        diameter: That of a disc of their mean area, in pixels.
        step: Their mean speed in pixels a frame.
        outline: "arrow", "amoeboid" (deformed by Perlin noise) or "frozen" (one that keeps its shape).
        phase_contrast: Dark inside with a bright rim.
        clumping: Whether objects that meet slow down and stay together.
        clutter: Whether strong static lines and rings lie over the video.
        turning: The chance of a right-angled turn, which a spot on that side announces a frame before.
        jump: The radius of a random jump in every frame, as a share of the side.
        seed: Fixes the video. By default each update draws a new one.
    """

    __distributed__ = False

    def __init__(
        self,
        frames: int = 100,
        side: int = 512,
        count: int = 8,
        diameter: float = 45.0,
        step: float = 34.0,
        outline: str = "amoeboid",
        phase_contrast: bool = False,
        clumping: bool = False,
        clutter: bool = False,
        turning: float = 0.0,
        jump: float = 0.0,
        seed: int | None = None,
    ):
        settings = {name: value for name, value in locals().items() if name not in ("self", "__class__")}
        super().__init__(**settings | {"seed": (lambda: np.random.randint(2**31)) if seed is None else seed})

    def get(self, _: Any, frames: int, side: int, seed: int, **scene: Any) -> list[Any]:
        rng = np.random.default_rng(seed)
        crowd = _Crowd(side, scene, rng)
        backdrop = cv2.resize(rng.normal(55, 6, (12, 12)), (side, side), interpolation=cv2.INTER_CUBIC)
        backdrop = backdrop + rng.normal(0, 4, (side, side))
        if scene["clutter"]:
            backdrop += _clutter(side, scene["diameter"], rng)
        video, labels = np.empty((frames, side, side), "uint8"), np.zeros((frames, side, side), "uint16")
        for frame, ids in zip(video, labels, strict=True):
            noise = 8 * rng.standard_normal(frame.shape, "float32")
            frame[:] = np.clip(backdrop + crowd.draw(ids) + noise, 0, 255)
            crowd.advance()
        return [video, labels, {}]


@dataclass
class _Mover:
    label: int
    position: np.ndarray
    heading: float
    speed: float
    diameter: float
    brightness: float
    gradients: np.ndarray
    age: float
    turn: int = 0
    drift: np.ndarray = field(default_factory=lambda: np.zeros(2))


class _Crowd:
    def __init__(self, side: int, scene: dict[str, Any], rng: np.random.Generator):
        self.side, self.scene, self.rng, self.labels = side, scene, rng, counting(1)
        self.movers = [self._new(rng.uniform(0, side, 2)) for _ in range(scene["count"])]

    def _new(self, position: np.ndarray | None = None) -> _Mover:
        rng, heading = self.rng, self.rng.uniform(0, 2 * np.pi)
        if position is None:
            position, axis = rng.uniform(0, self.side, 2), rng.integers(2)
            position[axis] = 0 if direction(heading)[axis] > 0 else self.side - 1
        speed, diameter = np.array([self.scene["step"], self.scene["diameter"]]) * rng.uniform(0.8, 1.2, 2)
        gradients = direction(rng.uniform(0, 2 * np.pi, (32, _LOBES)))
        return _Mover(
            next(self.labels),
            position,
            heading,
            speed,
            diameter,
            rng.uniform(70, 130),
            gradients,
            rng.random(),
        )

    def advance(self) -> None:
        scene, rng = self.scene, self.rng
        if scene["clumping"]:
            self._clump()
        for row, mover in enumerate(self.movers):
            mover.heading += rng.normal(0, 0.08) + mover.turn * np.pi / 2
            mover.turn = rng.choice([-1, 1]) * (rng.random() < scene["turning"])
            jump = scene["jump"] * self.side * np.sqrt(rng.random()) * direction(rng.uniform(0, 2 * np.pi))
            mover.position += mover.speed * direction(mover.heading) + mover.drift + jump
            mover.age += (scene["outline"] == "amoeboid") / _FRAMES_A_SHAPE
            if np.abs(mover.position - self.side / 2).max() > (self.side + mover.diameter / 2) / 2:
                self.movers[row] = self._new()

    def _clump(self) -> None:
        """An object that is near another turns to it and slows down, and those that overlap part."""
        positions = np.array([mover.position for mover in self.movers])
        for mover in self.movers:
            towards = positions - mover.position
            distance = np.linalg.norm(towards, axis=1)
            distance[distance == 0] = np.inf
            overlap = np.maximum(0.95 * mover.diameter - distance, 0)
            mover.drift = -0.3 * (overlap / distance) @ towards
            if distance.min() < 1.3 * mover.diameter:
                mover.speed = max(0.88 * mover.speed, _CLUMPED_STEP * self.scene["diameter"])
                mover.heading = np.arctan2(*towards[distance.argmin()]) + self.rng.normal(0, 1)

    def draw(self, labels: np.ndarray) -> np.ndarray:
        """The objects' light. Fills `labels` with what is visible of each."""
        light = np.zeros(labels.shape, "float32")
        for mover in self.movers:
            corners = [np.rint(self._outline(mover)[:, ::-1] * 2**_SUBPIXEL_BITS).astype("int32")]
            cv2.fillPoly(labels, corners, [mover.label], shift=_SUBPIXEL_BITS)
            if self.scene["phase_contrast"]:
                cv2.polylines(light, corners, True, [mover.brightness], 5, shift=_SUBPIXEL_BITS)
            inside = -0.25 * mover.brightness if self.scene["phase_contrast"] else mover.brightness
            cv2.fillPoly(light, corners, [inside], shift=_SUBPIXEL_BITS)
            if mover.turn:
                aside = 0.2 * mover.turn * direction(mover.heading + np.pi / 2)
                y, x = mover.position + mover.diameter * (aside - 0.45 * direction(mover.heading))
                cv2.circle(light, (round(x), round(y)), round(0.13 * mover.diameter), [200], -1)
        return cv2.GaussianBlur(light, (0, 0), 1.0)

    def _outline(self, mover: _Mover) -> np.ndarray:
        if self.scene["outline"] == "arrow":
            axes = direction(mover.heading + np.array([0, np.pi / 2]))
            return mover.position + mover.diameter * _ARROW @ axes
        radius = mover.diameter / 2 * (1 + 0.6 * _perlin(mover.gradients, mover.age))
        return mover.position + radius[:, None] * direction(_ANGLES)


def _perlin(gradients: np.ndarray, time: float) -> np.ndarray:
    """Gradient noise around a circle at one time, from a lattice (times, angles, 2) that wraps."""
    point = np.c_[np.full(len(_ANGLES), time), _ANGLES * _LOBES / (2 * np.pi)]
    noise = np.zeros(len(point))
    for corner in np.ndindex(2, 2):
        node = np.floor(point).astype(int) + corner
        near = 1 - np.abs(point - node)
        slope = gradients[tuple((node % gradients.shape[:2]).T)]
        noise += (near**2 * (3 - 2 * near)).prod(axis=1) * ((point - node) * slope).sum(axis=1)
    return noise


def _clutter(side: int, diameter: float, rng: np.random.Generator) -> np.ndarray:
    light = np.zeros((side, side), "float32")
    for _ in range(round(0.4 * (side / diameter) ** 2)):
        start, colour = rng.integers(side, size=2), [rng.uniform(-40, 120)]
        end, width = start + rng.normal(0, 2 * diameter, 2).astype(int), int(rng.integers(1, 5))
        if rng.random() < 0.6:
            cv2.line(light, start.tolist(), end.tolist(), colour, width)
        else:
            cv2.circle(light, start.tolist(), round(diameter * rng.uniform(0.1, 1.2)), colour, width)
    return cv2.GaussianBlur(light, (0, 0), 1.0)
