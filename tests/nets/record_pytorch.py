"""Writes pytorch_recurrent.npz: what PyTorch makes of small recurrent networks, for test_recurrent.py.

Run it with a Python that has PyTorch and NumPy. It does not import hybridopt.
"""

from itertools import product
from pathlib import Path

import numpy as np
import torch

ROWS, STEPS, CHANNELS, UNITS, OUTPUTS = 37, 4, 2, 3, 3
RATE, DECAY, LIMIT, EPOCHS = 0.05, 0.3, 0.05, 4


def record(cell, layers, directions, classify, X, y):
    kind = getattr(torch.nn, cell.upper())
    net = kind(CHANNELS, UNITS, layers, batch_first=True, bidirectional=directions == 2).double()
    output = torch.nn.Linear(directions * UNITS, OUTPUTS).double()
    pairs = [pair for w, r, b, c in net.all_weights for pair in ((w, b), (r, c))]
    pairs.append((output.weight, output.bias))

    def vector(part):
        return torch.cat([torch.vstack([part(w).T, part(b)]).ravel() for w, b in pairs]).detach().numpy()

    def outputs():
        last = net(X)[1]
        return output(torch.hstack(list((last[0] if cell == "lstm" else last)[-directions:])))

    def loss():
        if classify:
            return torch.nn.functional.cross_entropy(outputs(), y)
        return (outputs() - y).square().sum() / (2 * ROWS)

    loss().backward()
    found = {"start": vector(lambda one: one), "gradient": vector(lambda one: one.grad)}
    found["outputs"] = outputs().detach().numpy()
    weights, biases = zip(*pairs, strict=True)
    adam = torch.optim.AdamW(
        [{"params": weights}, {"params": biases, "weight_decay": 0}], RATE, eps=1e-12, weight_decay=DECAY
    )
    for _ in range(EPOCHS):
        adam.zero_grad()
        loss().backward()
        torch.nn.utils.clip_grad_norm_([*weights, *biases], LIMIT)
        adam.step()
    return found | {"trained": outputs().detach().numpy()}


if __name__ == "__main__":
    torch.manual_seed(0)
    X, y = (
        2 * torch.randn(ROWS, STEPS, CHANNELS).double(),
        torch.eye(OUTPUTS)[torch.randint(OUTPUTS - 1, (ROWS,))],
    )
    arrays = {"X": X, "y": y, "training": (EPOCHS, RATE, DECAY, LIMIT)}
    for cell, case in product(("lstm", "gru"), [(1, 1, False), (2, 2, False), (2, 1, True)]):
        name = "-".join(map(str, (cell, *case)))
        arrays |= {f"{name} {key}": one for key, one in record(cell, *case, X, y.double()).items()}
    stored = {name: np.asarray(one).astype(np.float32) for name, one in arrays.items()}
    np.savez_compressed(Path(__file__).with_name("pytorch_recurrent.npz"), **stored)
