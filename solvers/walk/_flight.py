"""The compiled drift of a Hamiltonian step: a straight flight that is reflected by walls."""

import numpy as np

from multiagentic.solvers.arrays import Floats
from multiagentic.solvers.compiling import vector_kernel
from multiagentic.solvers.walk._kernels import matvec, time_to_sphere


@vector_kernel
def fly(
    x: Floats, momentum: Floats, time: float, L: Floats, A: Floats, b: Floats, in_ball: bool
) -> bool:
    """Move ``x`` at the velocity ``L @ momentum``, in place; false if it bounces too often.

    It stays within ``A @ x <= b`` and, if asked, the unit ball.
    """
    m, d = A.shape
    activity, rate = np.empty(m), np.empty(m)
    velocity, normal = np.empty(d), np.empty(d)
    matvec(A, x, activity)
    for _ in range(100 + 40 * d):
        matvec(L, momentum, velocity)
        matvec(A, velocity, rate)
        t = min(time, time_to_sphere(x, velocity)) if in_ball else time
        face = -1
        for i in range(m):
            slack = max(b[i] - activity[i], 0.0)
            if slack < t * rate[i]:
                t, face = slack / rate[i], i
        for j in range(d):
            x[j] += t * velocity[j]
            normal[j] = 0.0
        time -= t
        if time <= 0:
            return True
        for i in range(m):
            activity[i] += t * rate[i]
        for k in range(d):
            outward = A[face, k] if face >= 0 else x[k]
            for j in range(d):
                normal[j] += outward * L[k, j]
        along, square = 0.0, 0.0
        for j in range(d):
            along += normal[j] * momentum[j]
            square += normal[j] ** 2
        for j in range(d):
            momentum[j] -= 2 * along / square * normal[j]
    return False
