"""From frames to the graph network's input."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from deeptrack_e2e import Detections, InputError
from deeptrack_e2e.detection.graph import subgraphs
from deeptrack_e2e.detection.graph.apr import image_graph
from deeptrack_e2e.detection.graph.detector import LOCATE_INPUTS, GraphDetector, supernodes_in
from deeptrack_e2e.detection.graph.supernodes import Wiring
from deeptrack_e2e.models.gnn.losses import match
from deeptrack_e2e.preprocessing.apr import APR
from deeptrack_e2e.runtime.network import zoo_network
from deeptrack_e2e.simulate._deeptrack import dt
from deeptrack_e2e.simulate.positions import positioned

WIRING = Wiring(4, 2, 2, "salient", 5, time_window=2)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(3, 70), st.integers(3, 70), st.sampled_from([-60, 8, 60]), st.sampled_from([1, 4]))
def test_nodes_and_edges_equal_brute_force(draw, height, width, contrast, error):
    frame = draw([[(height / 3, width / 4)]], (height, width), contrast=contrast)[0] - 100
    index, graph = APR.from_image(frame, error, 2).index, image_graph([frame], error, 2)
    touching = set()
    for y, x in np.ndindex(index.shape):
        for other in (*index[y, x + 1 : x + 2], *index[y + 1 : y + 2, x]):
            if other != index[y, x]:
                touching |= {(index[y, x], other), (other, index[y, x])}
    assert sorted(map(tuple, graph.edges)) == sorted(touching)
    for number, (y, x, brightness, level) in enumerate(graph.nodes):
        pixels = np.argwhere(index == number)
        assert (y, x) == pytest.approx(pixels.mean(axis=0))
        assert np.ptp(pixels, axis=0).max() < 2**level
        if len(pixels) == 4**level:
            assert brightness == pytest.approx(frame[index == number].mean(), abs=1e-3)


@pytest.mark.parametrize("contrast", [40, -40])
def test_objects_get_pixels_and_supernodes_and_the_background_neither(contrast, draw):
    frames = draw([[(20.2, 30.9), (90, 100)]] * 2, (128, 128), contrast=contrast) - 100
    inputs = WIRING.inputs(frames)
    assert len(inputs["nodes"]) < frames.size / 10
    on_objects = np.abs(inputs["supernodes"][:, 2]) > 20
    assert inputs["supernodes"][on_objects, :2].tolist() == ([[20, 31]] * 2 + [[90, 100]] * 2) * 2
    assert (~on_objects).sum() < 8
    node, owner = inputs["spokes"].T
    assert np.linalg.norm(inputs["nodes"][node, :2] - inputs["supernodes"][owner, :2], axis=1).max() <= 5


def test_pairs_grow_linearly_and_stay_within_the_window():
    frame = np.repeat([0, 1, 2, 3, 9], 500)
    source, target = WIRING.pairs(np.random.default_rng(0).uniform(0, 99, (2500, 2)), frame).T
    assert set(frame[source] - frame[target]) == {-2, -1, 1, 2}
    assert len(source) == 10 * 500 * 8


def watched(network, graph, edges):
    """The network, with the number of edges of each run of one of its graphs, which take them as `edges`."""
    sizes = []

    def run(*arrays):
        sizes.append(len(arrays[edges]))
        return network.graphs[graph](*arrays)

    return replace(network, graphs=network.graphs | {graph: run}), sizes


def test_supernodes_are_located_in_small_parts_as_in_the_whole_graph(draw, monkeypatch):
    monkeypatch.setattr(subgraphs, "MOST_EDGES", 12_000)
    places = np.random.default_rng(0).uniform(0, 128, (2, 70, 2))
    inputs = WIRING.inputs(frames := draw(places, (128, 128), contrast=40) - 100)
    whole = zoo_network("gnn-mie").graphs["locate"](*(inputs[name] for name in LOCATE_INPUTS))
    network, sizes = watched(zoo_network("gnn-mie"), "locate", 1)
    found = supernodes_in(frames[..., None], network, WIRING)
    assert 0 < max(sizes) < len(inputs["edges"]) / 3
    for name in ("position", "key", "uncertainty"):
        np.testing.assert_allclose(found[name][:, 0], whole[name], atol=1e-4)
    np.testing.assert_allclose(found["count"][:, 1], whole["certainty"], atol=1e-4)


def test_links_are_scored_in_small_parts_as_in_the_whole_graph(monkeypatch):
    rng, frame = np.random.default_rng(0), np.arange(40).repeat(30)
    place, state = rng.uniform(0, 99, (1200, 2)), rng.normal(size=(1200, 4, 32)).astype("float32")
    points = Detections(frame, place, rng.uniform(0.1, 1, 1200), features={"place": place, "state": state})
    network, sizes = watched(zoo_network("gnn-mie"), "relate", 3)
    pairs = np.arange(1170), np.arange(30, 1200)
    whole = GraphDetector(network).similarity(points, True)(*pairs)
    monkeypatch.setattr(subgraphs, "MOST_EDGES", 15_000)
    np.testing.assert_allclose(GraphDetector(network).similarity(points, True)(*pairs), whole, atol=1e-4)
    assert max(sizes[1:]) <= 15_000 < sizes[0]


@pytest.mark.parametrize(
    ("matching", "expected"), [("nearest", [[0, 0], [0, 2]]), ("one-to-one", [[0, 0], [1, 2]])]
)
def test_the_matchings(matching, expected):
    places, objects = np.array([[0, 0], [0, 3.0]]), np.array([[[0, 0.5], [np.nan] * 2, [0, 1], [50, 50]]])
    assert match(places, np.zeros(2), places, np.zeros(2), objects, matching, 5).tolist() == expected


def spots(mie=False, **optics):
    scatterer, microscope = (dt.MieSphere, dt.Brightfield) if mie else (dt.PointParticle, dt.Fluorescence)
    particle = scatterer(position=lambda: np.random.uniform(18, 24, 2), intensity=100, radius=2e-7)
    moving = particle.to_sequential(position=lambda previous_value: previous_value + 1)
    return microscope(**{"output_region": (0, 0, 48, 48), **optics})(moving)


@pytest.mark.parametrize("optics", [{}, {"output_region": (8, 4, 48, 44)}])
@pytest.mark.parametrize("mie", [False, True])
def test_positions_are_read_from_a_pipeline(mie, optics):
    np.random.seed(0)
    pipeline = positioned(dt.Sequence(spots(mie, **optics) >> dt.Add(1), sequence_length=3))
    for _ in range(2):
        for frame, positions in zip(*pipeline.update()(), strict=True):
            light = np.abs(frame[..., 0] - np.median(frame))
            light = np.maximum(light - 0.3 * light.max(), 0)
            centroid = (np.indices(light.shape) * light).sum(axis=(1, 2)) / light.sum()
            np.testing.assert_allclose(positions, [centroid], atol=0.15)


def test_a_pipeline_whose_positions_cannot_be_read_is_told_how_to_give_them():
    for pipeline in (spots(), dt.Sequence(spots() >> dt.FlipLR(), sequence_length=2)):
        with pytest.raises(InputError, match=r"resolve to \(frames, positions\)"):
            positioned(pipeline)
