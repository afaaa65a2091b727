"""Improving a rotation that several covariances share."""

import numpy as np

from .jit import Array, kernel


@kernel
def rotate(turned: Array, precisions: Array, frame: Array) -> None:
    """Lower sum_k trace(diag(precisions[k]) turned[k]) by one sweep of plane rotations, each the best possible.

    `turned[k]` is frame' W_k frame. It and `frame` are updated in place.
    """
    k, d = precisions.shape
    for p in range(d - 1):
        for q in range(p + 1, d):
            # As a function of the angle t, the sum is a constant plus a cos 2t + b sin 2t.
            a = b = 0.0
            for j in range(k):
                gap = precisions[j, p] - precisions[j, q]
                a += gap * (turned[j, p, p] - turned[j, q, q]) / 2
                b += gap * turned[j, p, q]
            if a == 0 and b == 0:
                continue
            angle = np.arctan2(-b, -a) / 2
            c, s = np.cos(angle), np.sin(angle)
            for f in range(d):
                frame[f, p], frame[f, q] = c * frame[f, p] + s * frame[f, q], c * frame[f, q] - s * frame[f, p]
            for j in range(k):
                m = turned[j]
                for f in range(d):
                    m[p, f], m[q, f] = c * m[p, f] + s * m[q, f], c * m[q, f] - s * m[p, f]
                for f in range(d):
                    m[f, p], m[f, q] = c * m[f, p] + s * m[f, q], c * m[f, q] - s * m[f, p]
