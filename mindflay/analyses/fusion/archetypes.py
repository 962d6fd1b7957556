"""Archetypal analysis and its directional form. Columns of G and of each S are non-negative and sum to 1.

Both alternate between two quadratic programmes. The directional loss is one too, because

    ‖x‖² − (xᵀx̂)²/‖x̂‖² = min over α of ‖x − αx̂‖²

so that αs, which is any vector whose entries share a sign, takes the place of s.
"""

from functools import cached_property

import numpy as np

from mindflay.analyses.fusion.model import Decomposition, Fit, Group, Penalty, Stopping, descend, stack_padded
from mindflay.analyses.fusion.quadratic import improve
from mindflay.compute.arrays import Array, Floats

_MIXING_STEPS = 8
_GENERATOR_STEPS = 40
_NEWCOMERS = 6
"""Columns that may join each archetype in one iteration."""
_MOST_ROUNDS = 200


class Archetypes(Decomposition):
    @cached_property
    def _data(self) -> tuple[Array, Array]:
        """Targets (group, row, sample) and sources (column, group, row), so that a column is quick to gather."""
        xp, targets, sources = self.backend.xp, [], []
        for group in self.groups:
            both = self.backend.asarray(np.concatenate([group.target, group.source], axis=1))
            if both.shape[0] > both.shape[1]:  # Turning the sensors changes no loss.
                both = xp.linalg.qr(both)[1]
            targets.append(both[:, : -self.n_columns])
            sources.append(both[:, -self.n_columns :])
        stacked = stack_padded(sources, self.backend)
        by_column = xp.reshape(xp.permute_dims(stacked, (2, 0, 1)), (-1,))
        return stack_padded(targets, self.backend), xp.reshape(by_column, (self.n_columns, *stacked.shape[:2]))

    def start(self, n_components: int, rng: np.random.Generator | None = None) -> Floats:
        """Single columns, each the farthest from the span of those before, or drawn by that distance."""
        columns = self.backend.to_numpy(self._data[1]).reshape(self.n_columns, -1)
        columns = columns - columns.mean(axis=0)
        distances, directions = np.square(columns).sum(axis=1), np.zeros((0, columns.shape[1]))
        generator = np.zeros((self.n_columns, n_components))
        for component in range(n_components):
            chances = distances * (1 if rng is None else rng.exponential(size=self.n_columns))
            chosen = int(np.argmax(np.where(generator.any(axis=1), -np.inf, chances)))
            generator[chosen, component] = 1
            if component == 0:
                columns = columns - columns[chosen]
                distances = np.square(columns).sum(axis=1)
                continue
            direction = columns[chosen] - directions @ columns[chosen] @ directions
            directions = np.vstack([directions, direction / (np.linalg.norm(direction) or 1.0)])
            distances = distances - np.square(columns @ directions[-1])
        return generator

    def _first_weights(self, n_components: int) -> Array:
        targets = self._data[0]
        return self.backend.asarray(np.full((targets.shape[0], n_components, targets.shape[2]), 1 / n_components))

    def _topographies(self, generator: Array) -> Array:
        """(X̃G)ᵀ as (group, component, row)."""
        xp, sources = self.backend.xp, self._data[1]
        used = xp.nonzero(xp.any(generator != 0, axis=1))[0]
        flat = xp.take(generator, used, axis=0).mT @ xp.reshape(xp.take(sources, used, axis=0), (used.shape[0], -1))
        return xp.permute_dims(xp.reshape(flat, (-1, *sources.shape[1:])), (1, 0, 2))

    def _improve_mixing(self, overlaps: Array, pulls: Array, weights: Array) -> tuple[Array, Array]:
        """The matrices that multiply X̃G, and the weights to go on from."""
        whole = self.backend.xp.ones_like(overlaps[0, :1, :])
        weights = improve(overlaps, pulls, weights, whole, _MIXING_STEPS, self.backend)
        return weights, weights

    def _improve_generator(self, generator: Array, topographies: Array, mixing: Array) -> tuple[Array, float]:
        """Solve for the columns in use and the most promising others, with the exact Hessian. Returns the loss too."""
        xp, (targets, sources), n_components = self.backend.xp, self._data, generator.shape[1]
        overlaps, reach = mixing @ mixing.mT, mixing @ targets.mT
        misfit = overlaps @ topographies - reach
        loss = self.energy + xp.sum(topographies * (misfit - reach))
        flat_misfit = xp.reshape(xp.permute_dims(misfit, (1, 0, 2)), (n_components, -1))
        gradient = flat_misfit @ xp.reshape(sources, (self.n_columns, -1)).mT
        in_use = generator.mT > 0
        size = min(self.n_columns, int(xp.max(xp.count_nonzero(in_use, axis=1))) + _NEWCOMERS)
        order = xp.argsort(xp.where(in_use, xp.full_like(gradient, -xp.inf), gradient), axis=1, stable=True)
        chosen, n_weights = order[:, :size], n_components * size
        columns = xp.permute_dims(xp.take(sources, xp.reshape(chosen, (-1,)), axis=0), (1, 0, 2))
        grams = xp.reshape(columns @ columns.mT, (-1, n_components, size, n_components, size))
        hessian = xp.reshape(xp.sum(grams * overlaps[:, :, None, :, None], axis=0), (1, n_weights, n_weights))
        old, slope = (xp.reshape(xp.take_along_axis(a, chosen, axis=1), (1, -1, 1)) for a in (generator.mT, gradient))
        sets = self.backend.asarray(np.repeat(np.eye(n_components), size, axis=1))
        new = improve(hessian, hessian @ old - slope, old, sets, _GENERATOR_STEPS, self.backend)
        loss = loss + xp.sum((new - old) * (2 * slope + hessian @ (new - old)))
        in_order = xp.concat([xp.reshape(new, (n_components, size)), xp.zeros_like(gradient[:, size:])], axis=1)
        return xp.take_along_axis(in_order, xp.argsort(order, axis=1), axis=1).mT, float(loss)

    def fit(self, start: Floats, penalty: Penalty, stopping: Stopping) -> Fit:
        xp, targets = self.backend.xp, self._data[0]

        def step(point: Array, weights: Array) -> tuple[Array, float, Array]:
            point = xp.clip(point, min=0.0)
            point = point / xp.sum(point, axis=0)
            topographies = self._topographies(point)
            mixing, weights = self._improve_mixing(topographies @ topographies.mT, topographies @ targets, weights)
            return *self._improve_generator(point, topographies, mixing), weights

        return descend(step, self.backend.asarray(start), self._first_weights(start.shape[1]), self, stopping)

    def mixing(self, generator: Floats) -> Floats:
        xp, topographies = self.backend.xp, self._topographies(self.backend.asarray(generator))
        overlaps, pulls = topographies @ topographies.mT, topographies @ self._data[0]
        weights, loss = self._first_weights(generator.shape[1]), np.inf
        for _ in range(_MOST_ROUNDS):
            mixing, weights = self._improve_mixing(overlaps, pulls, weights)
            loss, previous = float(xp.sum(mixing * (overlaps @ mixing - 2 * pulls))), loss
            if previous - loss <= 1e-13 * self.energy:
                break
        return self.backend.to_numpy(mixing)


class DirectionalArchetypes(Archetypes):
    def _first_weights(self, n_components: int) -> Array:
        return self.backend.xp.concat([super()._first_weights(n_components)] * 2, axis=2)

    def _improve_mixing(self, overlaps: Array, pulls: Array, weights: Array) -> tuple[Array, Array]:
        """Fit x and −x with non-negative weights, side by side, and keep the better for each sample."""
        xp, n_samples = self.backend.xp, pulls.shape[2]
        both = xp.concat([pulls, -pulls], axis=2)
        weights = improve(overlaps, both, weights, None, _MIXING_STEPS, self.backend)
        losses = xp.sum(weights * (overlaps @ weights - 2 * both), axis=1, keepdims=True)
        upright = losses[..., :n_samples] <= losses[..., n_samples:]
        return xp.where(upright, weights[..., :n_samples], -weights[..., n_samples:]), weights

    def mixing(self, generator: Floats) -> Floats:
        """A sample that no archetype explains at all gets equal weights."""
        sizes = np.abs(super().mixing(generator))
        sizes[np.broadcast_to(~sizes.any(axis=1, keepdims=True), sizes.shape)] = 1
        return np.asarray(sizes / sizes.sum(axis=1, keepdims=True))

    def predict(self, group: Group, generator: Floats, mixing: Floats) -> Floats:
        """Each sample projected on its modelled direction."""
        directions = super().predict(group, generator, mixing)
        lengths = np.square(directions).sum(axis=0)
        return np.asarray(directions * (directions * group.target).sum(axis=0) / np.where(lengths > 0, lengths, 1))
