"""The items × users matrices that the benchmarks run on."""

from pathlib import Path

import numpy as np
import seeded
from scipy import sparse

from suchlike.data import read_events

PUBLIC = {
    "gowalla": ["gowalla/train.csv.gz", "gowalla/test.csv.gz"],
    "ml-1m": ["ml-1m/ratings.csv.gz"],
    "online-retail": ["online-retail/retail.csv.gz"],
}
SEEDED = {"ml-10m-shaped": seeded.movielens_shaped, "shop-shaped": seeded.shop_shaped}
NAMES = [*PUBLIC, *SEEDED]


def save(name, data, folder, *, users=False, binary=False, scale=1.0):
    """Write the matrix, so that each contender's process can load just that; give its path."""
    if name in SEEDED:
        matrix = SEEDED[name](scale)
    else:
        matrix = read_events([Path(data, file) for file in PUBLIC[name]]).by_user().to_scipy().T
    matrix = sparse.csr_array(matrix.T if users else matrix)
    if binary:
        matrix.data = np.ones_like(matrix.data)
    path = Path(folder, "matrix.npz")
    sparse.save_npz(path, matrix, compressed=False)
    return path
