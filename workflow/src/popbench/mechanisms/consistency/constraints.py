"""A tree's sums as a sparse matrix, for general-purpose solvers."""

import numpy as np
from scipy import sparse

from popbench.mechanisms.consistency.tree import Tree


def sum_constraints(tree: Tree) -> sparse.csr_matrix:
    """A row for each inner node; counts are consistent where the product is zero."""
    n = len(tree)
    children = sparse.csr_matrix((np.ones(n - 1), np.arange(1, n), tree.starts - 1), shape=(n, n))
    return (sparse.identity(n, format="csr") - children)[~tree.is_leaf]
