"""Draws the README's picture: what the zoo finds in two simulated videos, with no settings.

python benchmarks/picture.py docs/images/tracks.jpg
"""

import sys

from matplotlib.figure import Figure

from deeptrack_e2e import track
from deeptrack_e2e.report.plots import draw_frame, draw_objects
from deeptrack_e2e.simulate import scene

if __name__ == "__main__":
    figure = Figure(figsize=(12, 4), layout="constrained")
    spots, colony, pedigree = figure.subplots(1, 3)
    video = scene("spots", frames=40, side=200, count=35, speed=0.8, seed=0).resolve()[0]
    track(video).plot("tracks", image=video[-1], ax=spots)
    video = scene("yeast-phase", frames=60, side=200, count=4, walls=0, seed=3).resolve()[0]
    cells = track(video, "yeast")
    draw_frame(colony, video[-1])
    draw_objects(colony, cells.take(cells.columns["frame"] == len(video) - 1), max(video.shape[1:]))
    cells.plot("lineage", ax=pedigree)
    for axes in (spots, colony):
        axes.set_axis_off()
    figure.savefig(sys.argv[1], dpi=85)
