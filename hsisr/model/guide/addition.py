"""What a guide adds to the unguided result.

The model sharpens the reduced guide as if it were more bands of the cube. The real guide less that
estimate is the *innovation*: what the guide knows and the network does not. Local gains carry it to
the cube's components, and whatever of that would survive the cube's blur is taken out again.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from hsisr.core.window import Window
from hsisr.model.consistency import Each
from hsisr.model.filters import high_pass
from hsisr.model.guide.gains import FIT_REACH, GAINS_REACH, clear_of_doubt, local_gains
from hsisr.model.guide.grids import Layer, by_coarse_pixel
from hsisr.model.guide.noise import denoised
from hsisr.model.guide.pair import Pair
from hsisr.model.guide.registration import usable
from hsisr.model.guide.warp import GuideReader, Sheet
from hsisr.model.synthesis import Synthesis
from hsisr.sensor.blur import CUBIC_REACH
from hsisr.sensor.resample import restoring_reach


@dataclass(frozen=True)
class Addition:
    components: Layer
    """On the fine grid."""
    to_bands: Tensor
    """(K, bands): from those to stored values."""
    known: Layer
    """For each coarse pixel, about what share of the missing detail the guide gives."""

    def over(self, window: Window, planar: bool) -> Tensor:
        """(1, rows, columns, scale, scale, bands), in the memory order of `Synthesis.chunks`."""
        added = by_coarse_pixel(self.components.over(window), self.components.scale).to(
            self.to_bands
        )
        if not planar:
            return added @ self.to_bands
        flat = added.flatten(3, 4).flatten(0, 2).mT
        fine = torch.bmm(self.to_bands.T.expand(len(flat), -1, -1), flat).mT
        return fine.view(*added.shape[:5], -1)


def detail_margin(pair: Pair) -> int:
    """How far around a window the network's detail must be known."""
    blur, scale = pair.registration.blur, pair.registration.warp.scale
    return CUBIC_REACH + restoring_reach(scale, blur) + blur.reach + 1


def input_margin(pair: Pair) -> int:
    """How far around a window the coarse values must be known."""
    return detail_margin(pair) + CUBIC_REACH + GAINS_REACH + pair.registration.blur.reach


def guide_addition(
    unguided: Synthesis, outer: Window, window: Window, pair: Pair, read: GuideReader, each: Each
) -> Addition:
    """The addition in a window of a synthesis, whose coarse values lie at `outer` in the scene."""
    coarse, scale = unguided.coarse, unguided.scale
    warp, blur, bounds = pair.registration.warp, pair.registration.blur, coarse.bounds
    like, units = (
        coarse.spectra,
        (coarse.statistics.unit[0] / pair.unit.to(coarse.spectra.device)).float(),
    )
    relation, analysis = pair.relation.to(like), pair.analysis.to(like) * units[:, None]
    adding = window.grown(detail_margin(pair) - 1, bounds)  # The Wiener filter reads one more.
    fitting = adding.grown(CUBIC_REACH, bounds)
    seeing = fitting.grown(GAINS_REACH, bounds)

    def moved(tile: Window) -> Tensor:
        toned = pair.tone.applied(lambda part: read(part).to(like.device))
        return torch.cat(Sheet(toned, warp, tile.shifted(outer.row, outer.column)).moved(warp), 3)

    guide = Layer.from_tiles(seeing.grown(blur.reach, bounds), scale, moved, each)
    seen = Layer.from_tiles(seeing, scale, lambda tile: guide.reduced(tile, blur), each).values
    spectra, reduced = like[:, *seeing.slices] @ analysis, seen[..., :-2]
    valid = usable(
        seen[..., -1:] * (1 if coarse.empty is None else ~coarse.empty[:, *seeing.slices])
    )
    passed = high_pass(spectra), high_pass(reduced)
    trust = Layer(seeing, relation.trust(*passed, valid))
    known = [Layer(seeing, x) for x in (*passed, clear_of_doubt(trust.values), spectra)]

    def fit(tile: Window) -> Tensor:
        context = tile.grown(FIT_REACH, seeing)
        gains = local_gains(relation, *(layer.over(context) for layer in known)).flatten(3)
        return gains[:, *tile.within(context).slices] * trust.over(tile)

    gains = Layer.from_tiles(fitting, scale, fit, each)
    estimate = unguided.of_other_bands(seeing, reduced, (analysis @ relation.mix)[None])

    def added(tile: Window) -> Tensor:
        context = tile.grown(1, bounds)
        ((_, expected),) = estimate.chunks(context.within(seeing), 2**60)
        real = guide.over(context)
        innovation = real[..., :-2] - expected.transpose(2, 3).flatten(3, 4).flatten(1, 2)
        directions = (innovation * real[..., -1:]) @ relation.whitening
        directions = Layer(context, denoised(directions, pair.noise.to(like))).over(tile)
        factors = gains.enlarged(tile, scale).unflatten(3, relation.gains.shape)
        total = factors[..., 0, :] * directions[..., :1]
        for index in range(1, directions.shape[3]):
            total = total.addcmul(factors[..., index, :], directions[..., index, None])
        return total

    raw = Layer.from_tiles(adding, scale, added, each)
    correcting = window.grown(CUBIC_REACH, bounds)
    surviving = correcting.grown(restoring_reach(scale, blur), bounds)
    survivor = Layer.from_tiles(surviving, scale, lambda tile: raw.reduced(tile, blur), each)
    excess = Layer.from_tiles(
        correcting, 1, lambda tile: survivor.restored(tile, scale, blur), each
    )
    components = Layer.from_tiles(
        window, scale, lambda tile: raw.over(tile) - excess.enlarged(tile, scale), each
    )
    unit = coarse.statistics.unit
    return Addition(
        components,
        pair.synthesis.to(unit) * pair.unit.to(unit),
        Layer(seeing, trust.values * float(pair.explained.nanmean())),
    )
