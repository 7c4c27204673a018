"""The compiled walk. A point flies straight, is reflected by each face, and stops after a set time.

That map preserves volume and is its own inverse, so it leaves the uniform distribution alone. Only
a working set of rows reflects; a flight that ends outside any row is rejected, to keep it exact.
"""

import numpy as np

from multiagentic.solvers.arrays import Bools, Floats
from multiagentic.solvers.compiling import inner, vector_kernel

MOST_ROWS = 1 << 12  # in the working set
_INDEX = MOST_ROWS - 1


@inner
def matvec(A: Floats, x: Floats, out: Floats) -> None:
    for i in range(len(A)):
        total = 0.0
        for j in range(len(x)):
            total += A[i, j] * x[j]
        out[i] = total


@inner
def time_to_sphere(w: Floats, w_velocity: Floats) -> float:
    """When ``w + t * w_velocity`` leaves the unit ball."""
    a, b, c = 0.0, 0.0, 1.0
    for j in range(len(w)):
        a += w_velocity[j] ** 2
        b += w[j] * w_velocity[j]
        c -= w[j] ** 2
    root = np.sqrt(b * b + a * max(c, 0.0))
    return float(max(c, 0.0) / (root + b) if b > 0 else (root - b) / a)


@vector_kernel
def billiard_moves(
    A: Floats,
    b: Floats,
    gram: Floats,
    all_rows: Floats,
    limits: Floats,
    L: Floats,
    in_ball: bool,
    z: Floats,
    velocities: Floats,
    radii: Floats,
    out: Floats,
    blocked: Bools,
) -> int:
    """Move ``z`` once for each velocity, writing ``L @ z`` to ``out``; returns the moves rejected.

    ``A`` has the working rows, of unit length, and ``gram`` is ``A @ [A.T, L.T]``. ``all_rows``
    has every row as a column. ``blocked`` marks those that reject a move. In a cone, ``radii`` are
    exact draws of the point's norm, taken after each move.
    """
    m, d = A.shape
    rejected = 0
    slack, rate, inverse_time = np.empty(m), np.empty(m), np.empty(m)
    end, w, w_velocity, normal = np.empty(d), np.empty(d), np.empty(d), np.empty(d)
    bits = inverse_time.view(np.int64)
    activity = np.empty(len(limits))
    for draw in range(len(out)):
        v = velocities[draw]
        time_left = 1.0
        matvec(A, z, slack)
        matvec(A, v, rate)
        for i in range(m):
            slack[i] = max(b[i] - slack[i], 1e-200)
        for j in range(d):
            end[j] = z[j]
        if in_ball:
            matvec(L, z, w)
            matvec(L, v, w_velocity)
        for _ in range(100 + 40 * d):
            # Positive floats order as their bits do, so one vectorized maximum finds the next face.
            for i in range(m):
                inverse_time[i] = rate[i] / slack[i]
            top = 0
            for i in range(m):
                top = max(top, bits[i] & ~_INDEX | i)
            face = top & _INDEX
            to_face = slack[face] / rate[face] if top > _INDEX else np.inf
            t = min(time_left, to_face, time_to_sphere(w, w_velocity) if in_ball else np.inf)
            for j in range(d):
                end[j] += t * v[j]
            time_left -= t
            if time_left <= 0:
                break
            if in_ball:
                for j in range(d):
                    w[j] += t * w_velocity[j]
            if t == to_face:
                turn = 2 * rate[face]
                row = gram[face]
                for i in range(m):
                    slack[i] = max(slack[i] - t * rate[i], 1e-200)
                    rate[i] -= turn * row[i]
                for j in range(d):
                    v[j] -= turn * A[face, j]
                if in_ball:
                    for j in range(d):
                        w_velocity[j] -= turn * row[m + j]
                continue
            for i in range(m):
                slack[i] = max(slack[i] - t * rate[i], 1e-200)
            along, length = 0.0, 0.0
            for j in range(d):
                normal[j] = 0.0
                for k in range(d):
                    normal[j] += L[k, j] * w[k]
                along += normal[j] * v[j]
                length += normal[j] ** 2
            for j in range(d):
                v[j] -= 2 * along / length * normal[j]
            matvec(A, v, rate)
            matvec(L, v, w_velocity)
        np.dot(end, all_rows, activity)
        violations = 0
        for i in range(len(limits)):
            violations += activity[i] >= limits[i]
        if violations:
            rejected += 1
            worst, depth = 0, -1.0
            for i in range(len(limits)):
                if activity[i] - limits[i] > depth:
                    worst, depth = i, activity[i] - limits[i]
            blocked[worst] = True
        elif time_left > 0:
            rejected += 1
        else:
            for j in range(d):
                z[j] = end[j]
        matvec(L, z, out[draw])
        if len(radii):
            norm = 0.0
            for j in range(d):
                norm = norm + out[draw, j] ** 2 if in_ball else max(norm, out[draw, j] ** 2)
            factor = radii[draw] / np.sqrt(norm)
            for j in range(d):
                z[j] *= factor
                out[draw, j] *= factor
    return rejected
