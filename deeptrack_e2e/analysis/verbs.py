"""The analyses as methods of `Tracks`. Each imports what it needs on first use."""

from typing import TYPE_CHECKING, Any, Self, TypedDict, Unpack

from deeptrack_e2e.data.graph import TrackGraph

if TYPE_CHECKING:
    import pandas as pd

    from deeptrack_e2e.analysis.colocalisation import Together
    from deeptrack_e2e.analysis.diffusion import Diffusion
    from deeptrack_e2e.analysis.registration import Registration
    from deeptrack_e2e.analysis.residence import Residence
    from deeptrack_e2e.analysis.stage import Fiducials
    from deeptrack_e2e.analysis.units import Units


class Given(TypedDict, total=False):
    """A calibration in place of the video's. Without either, results are in pixels and frames.

    Attributes:
        pixel_size: In µm.
        fps: Frames a second.
        interval: The time between frames, in seconds or as in "10min".
        voxel_depth: The distance between slices, in µm.
    """

    pixel_size: float | None
    fps: float | None
    interval: float | str | None
    voxel_depth: float | None


class Analyses(TrackGraph):
    """Results are in µm and seconds, or hours for cells, as far as the calibration is known."""

    def _units(self, given: Given) -> Units:
        from deeptrack_e2e.analysis.cells import suited_units

        return suited_units(self, **given)

    def summary(self, *, drift: bool | None = None, **given: Unpack[Given]) -> pd.DataFrame:
        """One row a track: its span, its motion and, for cells, its descent and growth.

        The columns are listed in docs/analysis.md, and the arguments are those of `diffusion`.
        """
        from deeptrack_e2e.analysis.corrected import Corrected
        from deeptrack_e2e.analysis.summary import summary
        from deeptrack_e2e.analysis.units import Units

        return summary(Corrected(self, Units.of(self, **given), drift))

    def diffusion(
        self, *, drift: bool | None = None, max_lag: int | None = None, **given: Unpack[Given]
    ) -> Diffusion:
        """The diffusion constant of all the tracks together, with its 95% interval.

        Args:
            drift: Whether to remove the motion that the objects share. By default, if they otherwise diffuse.
            max_lag: The end of the fit range, in frames. By default it suits the noise.
        """
        from deeptrack_e2e.analysis.corrected import Corrected
        from deeptrack_e2e.analysis.diffusion import diffusion
        from deeptrack_e2e.analysis.units import Units

        return diffusion(Corrected(self, Units.of(self, **given), drift), max_lag)

    def describe(self, *, drift: bool | None = None) -> str:
        """The main results in a few lines: diffusion for particles, growth and descent for cells."""
        from deeptrack_e2e.analysis.summary import Results

        return Results(self, drift).text

    def filter(self, **filters: Any) -> Self:
        """The tracks that pass. The keywords are the attributes of `analysis.filters.Filters`."""
        from deeptrack_e2e.analysis.filters import Filters

        return Filters(**filters).apply(self)

    def jumps(self, *, drift: bool | None = None, **given: Unpack[Given]) -> pd.DataFrame:
        """Histograms of jumps over one to four frames: `frames, lag, length, count, density, cumulative`."""
        from deeptrack_e2e.analysis.jumps import jumps

        return jumps(self, self._units(given), drift)

    def states(
        self,
        depth_of_field: float | None = None,
        *,
        count: int | None = None,
        drift: bool | None = None,
        **given: Unpack[Given],
    ) -> pd.DataFrame:
        """One row a diffusive state, slowest first: `state, D, fraction, noise, steps, bound`.

        Args:
            depth_of_field: The thickness in µm in which molecules are detected. With it, fractions
                make up for the fast ones that leave.
            count: The number of states. By default it is chosen from the data.
        """
        from deeptrack_e2e.analysis.states import states

        return states(self, self._units(given), depth_of_field, count, drift).table

    def step_states(
        self, *, count: int | None = None, drift: bool | None = None, **given: Unpack[Given]
    ) -> pd.DataFrame:
        """One row a step: `particle, frame, end_frame, length`, its likeliest `state` and `probability`."""
        from deeptrack_e2e.analysis.states import states

        return states(self, self._units(given), None, count, drift).steps

    def residence(
        self,
        depth_of_field: float | None = None,
        *,
        bleach_time: float | None = None,
        drift: bool | None = None,
        **given: Unpack[Given],
    ) -> Residence:
        """How long molecules stay bound. `bleach_time` is the `apparent` time of a stable control."""
        from deeptrack_e2e.analysis.residence import residence
        from deeptrack_e2e.analysis.states import states

        units = self._units(given)
        return residence(self, units, states(self, units, depth_of_field, None, drift), bleach_time)

    def photometry(
        self, video: Any = None, *, aperture: float | None = None, **given: Unpack[Given]
    ) -> pd.DataFrame:
        """One row a spot, frame and channel: its `intensity` less the `background`, also after it is lost.

        Args:
            video: By default the one in the record.
            aperture: A radius in pixels. By default the smallest that holds the typical spot's light.
        """
        from deeptrack_e2e.analysis.photometry import photometry
        from deeptrack_e2e.analysis.pixels import reopened

        with reopened(self, video) as opened:
            return photometry(self, self._units(given), opened, aperture)

    def bleaching_steps(self, video: Any = None, *, aperture: float | None = None) -> pd.DataFrame:
        """One row a still spot and channel: `steps, bleached, initial, step_size, fluorophores`."""
        from deeptrack_e2e.analysis.bleaching import bleaching_steps, with_levels

        return bleaching_steps(with_levels(self.photometry(video, aperture=aperture)))

    def runs(self, *, drift: bool | None = None, **given: Unpack[Given]) -> pd.DataFrame:
        """One row a run or a pause, in the tracks that have a run: its `duration, distance, velocity`."""
        from deeptrack_e2e.analysis.runs import runs

        return runs(self, self._units(given), drift)

    def directions(
        self, toward: float = 0, *, drift: bool | None = None, **given: Unpack[Given]
    ) -> pd.DataFrame:
        """One row a track: `speed, velocity, straightness, direction`, and its `directedness`."""
        from deeptrack_e2e.analysis.directions import directions

        return directions(self, self._units(given), toward, drift)

    def persistence(self, *, drift: bool | None = None, **given: Unpack[Given]) -> pd.DataFrame:
        """One row a `lag`: the `correlation` of directions, its `fit` and the `persistence_time`."""
        from deeptrack_e2e.analysis.directions import persistence

        return persistence(self, self._units(given), drift)

    def msd(self, *, drift: bool | None = None, **given: Unpack[Given]) -> pd.DataFrame:
        """The mean squared displacement to long lags: `lag, msd, pairs, exponent`."""
        from deeptrack_e2e.analysis.rheology import long_msd

        return long_msd(self, self._units(given), drift)

    def moduli(
        self,
        bead_radius: float,
        *,
        temperature: float = 25,
        position_noise: float = 0,
        drift: bool | None = None,
        **given: Unpack[Given],
    ) -> pd.DataFrame:
        """One row a `frequency` in rad/s: the `storage` and `loss` moduli in Pa, and the `viscosity` in Pa s.

        Args:
            bead_radius: In µm.
            temperature: In °C.
            position_noise: The standard deviation of a stuck bead's position along one axis, in µm.
        """
        from deeptrack_e2e.analysis.rheology import moduli

        return moduli(self, self._units(given), bead_radius, temperature, position_noise, drift)

    def drift(self, fiducials: Fiducials = None, **given: Unpack[Given]) -> pd.DataFrame:
        """The stage's path, one row a frame: from all objects, from the tracks with these ids, or "auto"."""
        from deeptrack_e2e.analysis.stage import stage_path

        return stage_path(self, self._units(given), fiducials)

    def without_drift(self, fiducials: Fiducials = None) -> Self:
        """The tracks with `drift` subtracted, and without the fiducials and any masks."""
        from deeptrack_e2e.analysis.stage import without_drift

        return without_drift(self, self._units({}), fiducials)

    def register(self, other: TrackGraph) -> Registration:
        """From the same beads in two colours, the map that brings the `other` colour onto this one."""
        from deeptrack_e2e.analysis.registration import register

        return register(self, other)

    def together(self, other: TrackGraph, distance: float | None = None, **given: Unpack[Given]) -> Together:
        """The tracks that keep within a `distance` of one in another colour. By default it is two pixels."""
        from deeptrack_e2e.analysis.colocalisation import together

        return together(self, other, self._units(given), distance)

    def cycles(self, **given: Unpack[Given]) -> pd.DataFrame:
        """One row a cell cycle whose start was seen: its `length`, its sizes, and whether it `finished`."""
        from deeptrack_e2e.analysis.cycles import calibrated_cycles

        return calibrated_cycles(self, self._units(given))

    def intensities(
        self, video: Any = None, *, nucleus: int | None = None, **given: Unpack[Given]
    ) -> pd.DataFrame:
        """One row a cell, frame and channel: `total, mean, peak, background, nuclear_ratio`.

        Args:
            video: By default the one in the record.
            nucleus: The channel that marks the nucleus within each mask. Without it, the mask is the nucleus.
        """
        from deeptrack_e2e.analysis.cell_intensity import intensities
        from deeptrack_e2e.analysis.pixels import reopened

        with reopened(self, video) as opened:
            return intensities(self, self._units(given), opened, nucleus)
