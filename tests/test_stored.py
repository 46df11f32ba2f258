"""Models that a released version saved must go on computing the same."""

from pathlib import Path

import numpy as np
import pytest

from deeptrack_e2e import load

STORED = Path(__file__).parent / "stored"
STORED_NAMES = {"embedding": "looks"}


@pytest.mark.parametrize("name", ["mvae-0.1", "symmetric-0.1", "gnn-0.1"])
def test_every_graph_of_a_stored_model_computes_the_same(name):
    arrays = np.load(STORED / f"{name}.npz")
    for graph, run in load(STORED / f"{name}.keras").network().graphs.items():
        found = run(*(arrays[key] for key in sorted(arrays) if key.startswith(f"{graph} in ")))
        for output, values in found.items():
            assert values.size
            np.testing.assert_allclose(
                values, arrays[f"{graph} out {STORED_NAMES.get(output, output)}"], rtol=1e-3, atol=1e-3
            )


def test_a_calibration_is_saved_with_the_weights(tmp_path):
    model = load(STORED / "mvae-0.1.keras")
    assert model.spec().chance_tracks == 1e-4
    model.changed(calibration={"chance_tracks": 0.5}).save(tmp_path / "own.keras")
    assert load(tmp_path / "own.keras").spec().chance_tracks == 0.5
