"""Generators derived from names, so that results do not depend on cores or order."""

import hashlib
import json

import numpy as np


def generator(*names: str | int | float) -> np.random.Generator:
    # 1 and 1.0 are the same ε.
    keys = [int(n) if isinstance(n, float) and n.is_integer() else n for n in names]
    digest = hashlib.sha256(json.dumps(keys).encode()).digest()
    return np.random.default_rng(int.from_bytes(digest, "big"))
