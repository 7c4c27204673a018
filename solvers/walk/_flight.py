"""The compiled drift of a Hamiltonian step: a straight flight that is reflected by walls."""

import numpy as np

from multiagentic.solvers.arrays import Floats
from multiagentic.solvers.compiling import inner, vector_kernel


@inner
def _dot(x: Floats, y: Floats) -> float:
    total = 0.0
    for j in range(len(x)):
        total += x[j] * y[j]
    return total


@inner
def _time_to_quadric(x: Floats, velocity: Floats, signs: Floats, level: float) -> float:
    """When ``signs @ (x + t * velocity)**2`` first rises to ``level``."""
    a, b, room = 0.0, 0.0, level
    for j in range(len(signs)):
        a += signs[j] * velocity[j] ** 2
        b += signs[j] * x[j] * velocity[j]
        room -= signs[j] * x[j] ** 2
    room = max(room, 0.0)
    discriminant = b * b + a * room
    if discriminant < 0 or (b <= 0 and a <= 0):
        return np.inf
    root = np.sqrt(discriminant)
    return float(room / (root + b) if b > 0 else (root - b) / a)


@vector_kernel
def fly(
    x: Floats,
    momentum: Floats,
    time: float,
    L: Floats,
    A: Floats,
    b: Floats,
    signs: Floats,
    level: float,
) -> bool:
    """Move ``x`` at the velocity ``L @ momentum``, in place; false if it bounces too often.

    It stays within ``A @ x <= b`` and ``signs @ x**2 <= level``.
    """
    m, d = A.shape
    slack, rate = np.empty(m), np.empty(m)
    velocity, normal = np.empty(d), np.empty(d)
    for i in range(m):
        slack[i] = b[i] - _dot(A[i], x)
    for _ in range(100 + 40 * d):
        for j in range(d):
            velocity[j] = _dot(L[j], momentum)
        t = min(time, _time_to_quadric(x, velocity, signs, level))
        face = -1
        for i in range(m):
            rate[i] = _dot(A[i], velocity)
            if rate[i] > 0 and slack[i] < t * rate[i]:
                t, face = max(slack[i], 0.0) / rate[i], i
        for j in range(d):
            x[j] += t * velocity[j]
            normal[j] = 0.0
        time -= t
        if time <= 0:
            return True
        for i in range(m):
            slack[i] -= t * rate[i]
        for k in range(d):
            outward = A[face, k] if face >= 0 else signs[k] * x[k]
            for j in range(d):
                normal[j] += outward * L[k, j]
        turn = 2 * _dot(normal, momentum) / _dot(normal, normal)
        for j in range(d):
            momentum[j] -= turn * normal[j]
    return False
