"""The models as the papers write them, pair by pair in float64. It shares no code with them."""

from itertools import combinations

import numpy as np


def logit(bias, linear, vectors, x, fields, aware):
    """`vectors` is features × facets × factors, and x a dense row."""
    pairs = sum(
        vectors[i, fields[j] * aware] @ vectors[j, fields[i] * aware] * x[i] * x[j]
        for i, j in combinations(np.flatnonzero(x), 2)
    )
    return bias + linear @ x + pairs


def network(layers, vectors, x, fields):
    signal = np.concatenate([(x * (fields == f)) @ vectors[:, 0] for f in range(fields.max() + 1)])
    for matrix, bias in layers[:-1]:
        signal = np.maximum(signal @ matrix + bias, 0)
    return (signal @ layers[-1][0] + layers[-1][1])[0]


def loss(z, y, logistic):
    return np.logaddexp(0, z) - y * z if logistic else (z - y) ** 2 / 2


def penalty(embeddings, centre):
    axis = {"scalar": None, "column": 0, "row": 1}
    if centre != "none":
        embeddings = embeddings - embeddings.mean(axis[centre], keepdims=True)
    units = embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True)
    return ((units @ units.T - np.eye(len(units))) ** 2).sum() / len(units) ** 2


def batch_penalty(vectors, X, fields, reading):
    """For a batch of dense rows. FFM's first field faces the second, and the others the first."""
    facing = vectors[np.arange(len(fields)), (fields == 0) * (vectors.shape[1] > 1) * 1]
    total = 0
    for group in [reading.fields] if reading.form == "joined" else zip(reading.fields, strict=True):
        held = (X != 0) & np.isin(fields, group)
        if reading.form == "distinct":
            embeddings = facing[held.any(axis=0)]
        else:
            embeddings = np.hstack([(X * (fields == f)) @ facing for f in group])[held.any(axis=1)]
        total += penalty(embeddings, reading.centre)
    return total


def finite_differences(function, at):
    at, gradient = np.array(at, np.float64), np.zeros(np.shape(at))
    for index in np.ndindex(at.shape):
        step = np.zeros_like(at)
        step[index] = 1e-6
        gradient[index] = (function(at + step) - function(at - step)) / 2e-6
    return gradient
