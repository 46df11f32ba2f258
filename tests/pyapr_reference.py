"""pyapr's particles, for test_apr.py: `python pyapr_reference.py CASES.npz RESULTS.npz`.

This runs on Python 3.11, the last for which pyapr is built, and needs only pyapr and NumPy.
"""

import sys

# The compiled core. The package around it would load Qt.
import _pyaprwrapper as core
import numpy as np

# Above any local contrast, so that the local intensity scale is this constant.
SCALE = 1e4


def particles(image, error, smoothing):
    data, converter = core.data_containers, core.converter.FloatConverter()
    settings = data.APRParameters()
    settings.auto_parameters, settings.gradient_smoothing = False, smoothing
    settings.sigma_th, settings.rel_error = SCALE, error / SCALE
    # Dark objects and faint slopes count too.
    settings.Ip_th, settings.grad_th, settings.sigma_th_max = -SCALE, 0, 0
    converter.set_parameters(settings)
    converter.verbose = False
    apr, values = data.APR(), data.FloatParticles()
    converter.get_apr(apr, image)
    values.sample_image(apr, image)
    intensity = np.array(values)
    np.array(values, copy=False)[:] = np.arange(len(intensity))
    index = np.full((1, *image.shape)[-3:], -1, "float32")
    core.reconstruction.reconstruct_constant_inplace(apr, values, index)
    # Particles are stored from the coarsest level to the finest.
    levels, iterator = np.arange(apr.level_min(), apr.level_max() + 1), apr.iterator()
    counts = np.diff([iterator.total_number_particles(level) for level in levels], prepend=0)
    level = (levels[-1] - levels).repeat(counts)
    return {"index": index.reshape(image.shape).astype("int32"), "intensity": intensity, "level": level}


if __name__ == "__main__":
    cases, results = np.load(sys.argv[1]), {}
    for number, (error, smoothing) in enumerate(cases["settings"]):
        found = particles(cases[f"image{number}"], error, smoothing)
        results |= {f"{name}{number}": values for name, values in found.items()}
    np.savez(sys.argv[2], **results)
