"""Coupled generator decomposition by the published recipe: free parameters behind softplus or softmax, and Adam.

    python fuse_adam.py MODEL COMPONENTS STEPS OUTPUT.npz FILE...

MODEL is spca (λ₁ = 0.01, λ₂ = 0.1), aa, daa, or grid: the 7 × 7 penalty paths, each fit ended by the published
stopping rule or after STEPS. The generator uses t ≥ 0. Unlike the published code, this keeps the best parameters,
scores each modality with its own mixing, and never takes a negative loss for convergence.
"""

import sys

import mne
import numpy as np
import torch
from torch.nn.functional import softplus

PENALTIES = [0, 1e-5, 1e-4, 1e-3, 1e-2, 1e-1, 1]


def read_blocks(files, directional):
    """One (subject, sensor, sample) tensor for each channel type, and the mask of the generator's samples."""
    blocks = {}
    for file in files:
        averages = sorted(mne.read_evokeds(file, verbose="error"), key=lambda average: average.comment)
        for kind in sorted(set(averages[0].get_channel_types())):
            parts = [average.get_data(kind) for average in averages]
            joined = np.concatenate([part / np.linalg.norm(part) for part in parts], axis=1)
            blocks.setdefault(kind, []).append(torch.from_numpy(directions(joined) if directional else joined))
    return [torch.stack(each) for each in blocks.values()], np.tile(averages[0].times > -1e-6, len(averages))


def directions(block):
    block = block / np.linalg.norm(block, axis=0)
    return block * np.sign(np.linalg.eigh(block @ block.T)[1][:, -1] @ block)


def sparse_loss(targets, sources, parameters, l1, l2):
    positive, negative = map(softplus, parameters)
    loss = l1 * (positive + negative).sum() + l2 * (positive**2 + negative**2).sum()
    for target, source in zip(targets, sources, strict=True):
        topographies = source @ (positive - negative)
        left, _, right = torch.linalg.svd(target.mT @ topographies, full_matrices=False)
        loss = loss + (target - topographies @ (left @ right).mT).square().sum()
    return loss


def archetypal_loss(targets, sources, parameters, directional):
    generator, loss = parameters[0].softmax(0), 0
    for target, source, mixing in zip(targets, sources, parameters[1:], strict=True):
        modelled = source @ generator @ mixing.softmax(1)
        if directional:
            loss = loss - ((target * modelled).sum(1).square() / modelled.square().sum(1)).sum()
        else:
            loss = loss + (target - modelled).square().sum()
    return loss


def adam(loss_of, parameters, steps, tolerance=0.0):
    """The loss at each step, and the parameters at the least."""
    parameters = [parameter.clone().requires_grad_() for parameter in parameters]
    optimiser, losses, least = torch.optim.Adam(parameters, lr=0.1), [], np.inf
    for _ in range(steps):
        optimiser.zero_grad()
        loss = loss_of(parameters)
        losses.append(loss.item())
        if losses[-1] < least:
            least, best = losses[-1], [parameter.detach().clone() for parameter in parameters]
        lowest = np.unique(losses[-5:])[:2]
        if len(losses) > 6 and np.ptp(lowest) < tolerance * abs(lowest[0]):
            break
        loss.backward()
        optimiser.step()
    return losses, best


def principal_start(sources, n_components):
    stacked = torch.cat([source.flatten(0, 1) for source in sources])
    axes = torch.pca_lowrank(stacked, q=n_components, niter=10)[2]
    return [axes.clamp(min=0), (-axes).clamp(min=0)]


def penalty_grid(targets, sources, n_components, steps):
    """The objective as (λ₁, λ₂)."""
    objectives = np.empty((len(PENALTIES), len(PENALTIES)))
    for column, l2 in enumerate(PENALTIES):
        parameters = principal_start(sources, n_components)
        for row, l1 in enumerate(PENALTIES):
            losses, parameters = adam(
                lambda values, l1=l1, l2=l2: sparse_loss(targets, sources, values, l1, l2), parameters, steps, 1e-8
            )
            objectives[row, column] = min(losses)
    return objectives


def solve(model, targets, sources, n_components, steps):
    torch.manual_seed(0)
    if model == "grid":
        return penalty_grid(targets, sources, n_components, steps)
    if model == "spca":
        start = principal_start(sources, n_components)
        return adam(lambda values: sparse_loss(targets, sources, values, 0.01, 0.1), start, steps)[0]
    shapes = [(sources[0].shape[2], n_components), *((len(each), n_components, each.shape[2]) for each in targets)]
    start = [torch.rand(shape, dtype=torch.float64) for shape in shapes]
    return adam(lambda values: archetypal_loss(targets, sources, values, model == "daa"), start, steps)[0]


if __name__ == "__main__":
    model, n_components, steps, output, *files = sys.argv[1:]
    targets, mask = read_blocks(files, model == "daa")
    sources = [target[..., mask] for target in targets]
    np.savez(output, objective=solve(model, targets, sources, int(n_components), int(steps)))
