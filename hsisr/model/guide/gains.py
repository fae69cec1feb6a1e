"""How the cube's components follow the guide at each place, and how far the guide is trusted there.

All of it is learnt at the coarse scale, where both are known, from their high passes.
"""

import itertools
from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn import functional

from hsisr.model.filters import high_pass, local_mean
from hsisr.model.guide.grids import highest_nearby

DIRECTIONS = 6
WEAKEST = 2e-3
"""A direction of the guide this much weaker than its first is mostly noise at the fine scale."""
SHOWN = 0.25
"""A direction counts in full if the cube explains this share of it."""
REACH, SIGMA = 4, 2.5
RIDGE = 0.15
"""The weight of the whole scene's regression beside that of the neighbours, which is up to one."""
LIKENESS = 1.5
FAINTEST = 0.03
"""Edges weaker than this share of the usual count less, since they are mostly noise."""
USUAL_MISFITS, MISFIT_SHARE = 4.0, 0.15
"""Trust is halved at so many times the usual misfit, plus this share of the local contrast."""
FIT_REACH = REACH + 2
GAINS_REACH = REACH + 5
"""How far the gains depend on the reduced guide, by way of their weights and the trust."""


@dataclass(frozen=True)
class Relation:
    """How components (K) and the guide's bands (G) go together over the whole scene."""

    mix: Tensor
    """(K, G): the guide from the components."""
    relevance: Tensor
    """(G,): each band's weight in a misfit. A band that the cube never explains has none."""
    usual_misfit: Tensor
    whitening: Tensor
    """(G, D): to uncorrelated directions of unit variance."""
    gains: Tensor
    """(D, K): the components from those."""

    def to(self, like: Tensor) -> "Relation":
        return Relation(*(part.to(like) for part in vars(self).values()))

    def misfits(self, components: Tensor, guide: Tensor) -> tuple[Tensor, Tensor]:
        """The local energy of what the cube does not explain of the guide, and that of the two."""
        predicted = components @ self.mix
        energies = torch.stack(
            [(guide - predicted).square(), guide.square() + predicted.square()], 3
        )
        misfit, contrast = local_mean(energies @ self.relevance).split(1, 3)
        return misfit, contrast

    def trust(self, components: Tensor, guide: Tensor, valid: Tensor) -> Tensor:
        """One where the guide fits the cube; zero at a cloud, a change or a gap."""
        misfit, contrast = self.misfits(components * valid, guide * valid)
        allowed = USUAL_MISFITS * self.usual_misfit + MISFIT_SHARE * contrast
        trust = valid / (1 + (misfit / allowed).clamp_max(1e3) ** 4)
        return trust * local_mean(trust)


def clear_of_doubt(trust: Tensor) -> Tensor:
    """The weights of a regression, which even a little of a cloud's edge would mislead."""
    return -highest_nearby(-trust, 1)


def _around(images: Tensor) -> list[Tensor]:
    """For each neighbour's offset, a view (C, N, rows, columns) with zeros outside."""
    planes = functional.pad(images.movedim(3, 0), [REACH] * 4).contiguous()
    _, rows, columns, _ = images.shape
    offsets = itertools.product(range(2 * REACH + 1), repeat=2)
    return [planes[..., down : down + rows, across : across + columns] for down, across in offsets]


def local_gains(
    relation: Relation, components: Tensor, guide: Tensor, trust: Tensor, spectra: Tensor
) -> Tensor:
    """(N, rows, columns, D, K): a regression over the pixels that are near and spectrally alike.

    It is on a second high pass, which is nearer the scale that is to be added. Weak edges count
    as much as strong ones.
    """
    directions = guide @ relation.whitening
    both = high_pass(torch.cat([directions, components - directions @ relation.gains], 3))
    count = directions.shape[3]
    offsets = torch.arange(-REACH, REACH + 1).to(guide).square() / SIGMA**2
    nearness = (-0.5 * (offsets[:, None] + offsets)).exp().view(-1, 1, 1, 1)
    near = nearness / nearness.sum() * torch.cat(_around(trust))
    # One neighbour at a time stays in the cache.
    around = _around(spectra)
    unlike = torch.stack([(other - around[len(around) // 2]).square().sum(0) for other in around])
    usual = (unlike * near).sum(0) / (near.sum(0) + 1e-9)
    weights = near * (unlike * (-LIKENESS / (usual + 1e-6))).clamp_min(-30).exp()
    energy = local_mean(both[..., :count].square().mean(3, keepdim=True))
    products = both[..., :count, None] * (both / (energy + FAINTEST))[..., None, :]
    around = _around(products.flatten(3))
    sums = guide.new_zeros(around[0].shape)
    for other, weight in zip(around, weights, strict=True):
        sums.addcmul_(other, weight)
    sums = sums.movedim(0, 3).unflatten(3, products.shape[3:])
    gram = sums[..., :count] + RIDGE * torch.eye(count).to(sums)
    return relation.gains + torch.linalg.solve_ex(gram, sums[..., count:]).result


def _products(left: Tensor, right: Tensor, weights: Tensor) -> Tensor:
    """The weighted mean of the outer products of two images' pixels."""
    return (left * weights).flatten(0, 2).T @ right.flatten(0, 2) / (weights.sum() + 1e-20)


def _without_noise(whitening: Tensor, covariance: Tensor, left: Tensor, chance: Tensor) -> Tensor:
    """Fade the directions of the guide that the cube does not show, whose gains would be luck."""
    explained, turn = torch.linalg.eigh(whitening.T @ (covariance - left) @ whitening)
    whitening = whitening @ turn
    shares = explained / ((whitening * (covariance @ whitening)).sum(0) + 1e-12)
    return whitening * ((shares - 3 * chance) / SHOWN).clamp(0, 1).sqrt()


def fit_relation(components: Tensor, guide: Tensor, valid: Tensor) -> tuple[Relation, Tensor]:
    """The relation in high-passed patches, with clouds and changes left out; and their trust."""
    trust = valid
    for _ in range(4):
        gram = _products(components, components, trust)
        gram = gram + (1e-5 * gram.diagonal().mean() + 1e-20) * torch.eye(len(gram))
        mix = torch.linalg.solve(gram, _products(components, guide, trust))
        covariance, left = (_products(x, x, trust) for x in (guide, guide - components @ mix))
        variance = covariance.diagonal() + 1e-12
        relevance = (1 - left.diagonal() / variance).clamp_min(0).square() / variance
        strengths, vectors = torch.linalg.eigh(covariance / (variance * variance[:, None]).sqrt())
        strengths = strengths.clamp_min(0) + WEAKEST * strengths[-1] + 1e-12
        whitening = (vectors / (strengths * variance[:, None]).sqrt())[:, -DIRECTIONS:]
        whitening = _without_noise(whitening, covariance, left, len(gram) / (trust.sum() + 1))
        relation = Relation(
            mix,
            relevance,
            valid.new_zeros(()),
            whitening,
            _products(guide @ whitening, components, trust),
        )
        misfit, contrast = (
            x[valid > 0] for x in relation.misfits(components * valid, guide * valid)
        )
        relation = replace(
            relation, usual_misfit=misfit.median() + 1e-6 * contrast.median() + 1e-20
        )
        trust = clear_of_doubt(relation.trust(components, guide, valid))
    return relation, trust


def explained(relation: Relation, components: Tensor, guide: Tensor, trust: Tensor) -> Tensor:
    """(K, K): by how much the local gains lessen the components' covariance in some patches."""
    fits = []
    for own, seen, trusted in zip(*(x.split(1) for x in (components, guide, trust)), strict=True):
        gains = local_gains(relation, own, seen, trusted, 0 * trusted)
        fits.append(((seen @ relation.whitening)[..., None] * gains).sum(3))
    left = components - torch.cat(fits)
    return _products(components, components, trust) - _products(left, left, trust)
