"""Label images of cells of many shapes, as they lie in a dish. Lengths are in pixels."""

from collections.abc import Callable

import cv2
import numpy as np

from deeptrack_e2e.preprocessing.rescaling import depths
from deeptrack_e2e.simulate.anatomy import Anatomy
from deeptrack_e2e.simulate.artefacts import smooth_field
from deeptrack_e2e.simulate.cells import founders
from deeptrack_e2e.simulate.colony import Colony, Habit
from deeptrack_e2e.simulate.profiles import Rng, log_uniform

_TURN = np.linspace(0, 2 * np.pi, 48, endpoint=False)
_TRIES = 10


def compact(rng: Rng, side: int, diameter: float) -> np.ndarray:
    """Nuclei and rounded cells: discs, ellipses, kidneys and lobed shapes."""
    stretch, lobes, size = 0.7 * rng.random() ** 2, 0.16 * rng.random() ** 2, _sizes(rng, diameter)

    def shape() -> np.ndarray:
        return _filled(size() / 2 * _blob(rng, np.exp(abs(rng.normal(0, stretch)) + 0.05), lobes))

    return _scattered(rng, side, shape, _count(rng, side, diameter), 0.3 * rng.random() ** 1.5)


def spread(rng: Rng, side: int, diameter: float) -> np.ndarray:
    """Adherent cells: spindles, stars and fans, among a few that have rounded up."""
    stretch, reach, size = rng.uniform(0.1, 1.4), rng.uniform(0.2, 1.2), _sizes(rng, diameter)
    heading, disorder = rng.uniform(0, np.pi), rng.choice([0.3, 3, 3])

    def shape() -> np.ndarray:
        if rng.random() < 0.08:
            return _filled(0.28 * diameter * _blob(rng, 1.1, 0.02))
        outline, aspect = _star(rng, reach), np.exp(stretch * rng.uniform(0.2, 1.3))
        outline = outline.real * aspect + 1j * outline.imag
        outline *= size() / 2 / np.sqrt(_area(outline) / np.pi + 0.1)
        return _filled(outline * np.exp(1j * rng.normal(heading, disorder)))

    return _scattered(rng, side, shape, _count(rng, side, diameter), rng.uniform(0.02, 0.25))


def loose_rods(rng: Rng, side: int, diameter: float) -> np.ndarray:
    """Bacteria and hyphae on their own or in heaps: straight, curved, very long or branched."""
    aspect = log_uniform(rng, 1.6, 9)
    width, bend = diameter / np.sqrt(min(aspect, 6)), 0.35 * rng.random() ** 2
    filaments, variety = rng.choice([0, 0, 0.15, 0.7]), rng.choice([0.04, 0.04, 0.25])
    heading, disorder = rng.uniform(0, np.pi), rng.choice([0.15, 0.5, 3])

    def shape() -> np.ndarray:
        long = rng.random() < filaments
        steps = 2 * (aspect * rng.uniform(0.65, 1.4) * (rng.uniform(2, 6) if long else 1) - 1)
        curl = 0.1 if long else bend
        paths = [_path(rng, 0, rng.normal(heading, disorder), min(steps, 50), curl)]
        if long and rng.random() < 0.3:
            paths.append(_path(rng, rng.choice(paths[0]), rng.uniform(0, 7), rng.uniform(5, 20), curl))
        own = width * np.exp(rng.normal(0, variety)) * (rng.uniform(0.55, 1) if long else 1)
        return _stroked([path * width / 2 for path in paths], own)

    count = _count(rng, side, diameter * (1 + filaments))
    return _scattered(rng, side, shape, count, rng.uniform(0.01, 0.12))


def packed_rods(rng: Rng, side: int, diameter: float) -> np.ndarray:
    """A colony of rods that lie side by side, in domains of their own direction."""
    aspect = log_uniform(rng, 2.2, 6) if rng.random() < 0.8 else rng.uniform(6, 16)
    width = diameter / np.sqrt(min(aspect, 6))
    domain = _voronoi(rng, side, width * aspect * log_uniform(rng, 0.7, 4), 0.12)
    y, x = np.indices((side, side), "float32")
    bent = [smooth_field(rng, side, width * 9) * width * rng.uniform(0, 1.3) for _ in range(2)]
    turns = np.exp(1j * rng.normal(rng.uniform(0, np.pi), rng.uniform(0.2, 1.2), domain.max() + 1))
    place = (x + bent[0] + 1j * (y + bent[1])) * turns[domain] / width
    row = (np.floor(place.imag).astype(int) + 17 * domain) % 101
    along = place.real / aspect + rng.uniform(0, 9, 101)[row]
    along += 0.22 * np.sin(2.1 * along + row)
    cells = (domain * 101 + row) * 64 + np.floor(along).astype(int) % 64
    cells = np.unique(cells, return_inverse=True)[1] + 1
    labels = _rounded(cells, width * rng.uniform(0.34, 0.41), rng.uniform(0.2, 1.4))
    return _thinned(rng, labels, diameter, 0.12 * rng.random() ** 2)


def grown_rods(rng: Rng, side: int, diameter: float) -> np.ndarray:
    """A colony of rods that have pushed each other out of line."""
    aspect, spacing = log_uniform(rng, 3, 8), rng.uniform(0.8, 0.98)
    habit = Habit(False, 1.2 * diameter, aspect, variety=0.05, cycle=6, spacing=spacing, arrivals=0)
    colony = Colony(habit, founders(int(rng.integers(2, 36)), 0, side, habit, rng), np.empty((0, 2, 2)), rng)
    for _ in range(4):
        colony.advance()
    return Anatomy(habit, rng).specimen(colony.cells, (side, side)).labels.astype("int32")


def sheet(rng: Rng, side: int, diameter: float) -> np.ndarray:
    """A confluent layer, or islands of one."""
    cells = _voronoi(rng, side, diameter * 0.85, rng.uniform(0.02, 0.14))
    labels = _rounded(cells, diameter * rng.uniform(0.05, 0.25), 1.5)
    return labels if rng.random() < 0.5 else _thinned(rng, labels, diameter, 0.05)


def _sizes(rng: Rng, diameter: float) -> Callable[[], float]:
    variety = rng.choice([0.08, 0.15, 0.25, 0.45])
    return lambda: diameter * np.exp(np.clip(rng.normal(-(variety**2), variety), -0.9, 0.6))


def _count(rng: Rng, side: int, diameter: float) -> int:
    return 2 + int((side / diameter) ** 2 * 1.1 * rng.random() ** 1.5)


def _blob(rng: Rng, aspect: float, lobes: float) -> np.ndarray:
    """An outline of about a unit disc's area, as complex numbers."""
    radius = 1 + sum(
        rng.normal(0, 2 * lobes / k) * np.cos(k * _TURN + rng.uniform(0, 7)) for k in (2, 3, 4, 5)
    )
    x, y = radius * np.cos(_TURN) * np.sqrt(aspect), radius * np.sin(_TURN) / np.sqrt(aspect)
    return (x + 1j * (y + rng.normal(0, 2 * lobes) * x**2 / aspect)) * np.exp(1j * rng.uniform(0, 7))


def _star(rng: Rng, reach: float) -> np.ndarray:
    """Tips, joined by arcs that sag between them or bulge as lamellae do."""
    count = rng.integers(3, 8)
    angles = (
        (np.arange(count + 1) + np.resize(rng.uniform(-0.35, 0.35, count), count + 1)) * 2 * np.pi / count
    )
    tips = np.resize(1 + reach * rng.exponential(0.7, count).clip(max=2), count + 1) * np.exp(1j * angles)
    pull = np.where(rng.random(count) < 0.3, rng.uniform(1.2, 2, count), rng.uniform(0.2, 0.8, count))
    control = pull * np.exp(0.5j * (angles[:-1] + angles[1:]))
    t = np.linspace(0, 1, 10, endpoint=False)[:, None]
    outline = ((1 - t) ** 2 * tips[:-1] + 2 * t * (1 - t) * control + t**2 * tips[1:]).T.ravel()
    return outline * (1 + rng.normal(0, 0.025, len(outline)))


def _area(outline: np.ndarray) -> float:
    return abs((outline.conj() * np.roll(outline, 1)).imag.sum()) / 2


def _path(rng: Rng, start: complex, heading: float, length: float, bend: float) -> np.ndarray:
    count = int(max(length, 0)) + 1
    turns = rng.normal(0, bend / 2) + rng.normal(0, bend, count)
    steps = np.exp(1j * (heading + np.cumsum(turns) - turns.sum() / 2)) * max(length, 0.2) / count
    return start + np.append(0, np.cumsum(steps))


def _canvas(paths: list[np.ndarray], margin: float) -> tuple[np.ndarray, list[np.ndarray]]:
    """An empty patch that holds the paths, and their points in sixteenths of its pixels."""
    points = [np.c_[path.real, path.imag] for path in paths]
    low, high = np.vstack(points).min(axis=0) - margin, np.vstack(points).max(axis=0) + margin
    return np.zeros((high - low + 1).astype(int)[::-1], "uint8"), [
        (16 * (p - low)).astype("int32") for p in points
    ]


def _filled(outline: np.ndarray) -> np.ndarray:
    patch, points = _canvas([outline], 2)
    return cv2.fillPoly(patch, points, (1,), shift=4)


def _stroked(paths: list[np.ndarray], width: float) -> np.ndarray:
    patch, points = _canvas(paths, width / 2 + 3)
    return cv2.polylines(patch, points, False, (1,), max(round(width) - 1, 2), shift=4)


def _scattered(
    rng: Rng, side: int, shape: Callable[[], np.ndarray], count: int, overlap: float
) -> np.ndarray:
    """Shapes that cover at most `overlap` of each other. A shared pixel goes to the one it is deepest in."""
    labels, deepest = np.zeros((3 * side, 3 * side), "int32"), np.zeros((3 * side, 3 * side), "float32")
    centres, clumping = [side * rng.uniform(1.3, 1.7, 2)], rng.choice([0.1, 0.6, 0.97])
    for name in range(1, count + 1):
        patch = shape()[:side, :side]
        inside, clumped = patch > 0, rng.random() < clumping
        near = centres[rng.integers(len(centres))] + rng.normal(0, 1.1 * np.sqrt(inside.sum()), (_TRIES, 2))
        tries = near.clip(side, 2 * side) if clumped else rng.uniform(side, 2 * side, (3, 2))
        corners = (tries - np.divide(patch.shape, 2)).astype(int)
        boxes = [np.s_[y : y + patch.shape[0], x : x + patch.shape[1]] for y, x in corners]
        covered = np.array([np.count_nonzero(labels[box][inside]) for box in boxes]) / (inside.sum() or 1)
        if (covered <= overlap).any():
            best = np.where(covered <= overlap, covered * clumped, -1).argmax()
            depth, box = cv2.distanceTransform(patch, cv2.DIST_L2, 5), boxes[best]
            labels[box][depth > deepest[box]] = name
            deepest[box] = np.maximum(deepest[box], depth)
            centres.append(tries[best])
    return labels[side:-side, side:-side].copy()


def _nearest(seeds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each pixel, the distance to the nearest pixel that is not zero, and its value."""
    distance, index = cv2.distanceTransformWithLabels(
        (seeds == 0).astype("uint8"), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    return distance, np.append(0, seeds[seeds != 0])[index]


def _voronoi(rng: Rng, side: int, spacing: float, waviness: float) -> np.ndarray:
    pitch = spacing * np.exp(rng.normal(0, 0.2) * np.array([1, -1]))
    grid = np.indices((int(side / pitch.min()) + 2,) * 2).reshape(2, -1).T
    points = (
        pitch * (grid + grid[:, :1] * [0, 0.5] % 1 + rng.normal(0, rng.uniform(0.15, 0.4), grid.shape))
    ).astype(int)
    points = np.vstack(
        [points[((points >= 0) & (points < side)).all(axis=1)], rng.integers(side, size=(1, 2))]
    )
    seeds = np.zeros((side, side), "float32")
    seeds[tuple(points.T)] = 1 + np.arange(len(points))
    y, x = (
        axis + spacing * waviness * smooth_field(rng, side, 0.7 * spacing) for axis in np.indices(seeds.shape)
    )
    cells, maps = _nearest(seeds)[1].astype("float32"), (x.astype("float32"), y.astype("float32"))
    return cv2.remap(cells, *maps, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REPLICATE).astype("int32")


def _rounded(labels: np.ndarray, radius: float, growth: float) -> np.ndarray:
    """Each cell less the corners that a disc cannot reach."""
    distance, names = _nearest(labels * (depths(labels) > radius))
    return np.where(distance <= radius + growth, names, 0).astype("int32")


def _thinned(rng: Rng, labels: np.ndarray, diameter: float, vacancies: float) -> np.ndarray:
    """The cells of some islands."""
    side, area = len(labels), np.bincount(labels.ravel()) + 1e-9
    land = smooth_field(rng, side, diameter * rng.uniform(2.5, 6))
    height = np.bincount(labels.ravel(), land.ravel()) / area
    kept = (height >= np.quantile(land, rng.uniform(0, 0.85))) & (rng.random(len(area)) > vacancies)
    return labels * (kept & (area > 0.2 * diameter**2))[labels]
