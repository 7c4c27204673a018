"""``KNeighborsClassifier`` and ``KNeighborsRegressor``, with equal weights and Euclidean distance.

scikit-learn's choice among equally distant rows depends on its search structure, so a tie at the
last neighbour is decided here only if the tied rows agree. ``classes`` is 0 in regression.
"""

import numpy as np

from multiagentic.solvers.arrays import Bools, Floats, Ints
from multiagentic.solvers.compiling import inner, kernel, vector_kernel
from multiagentic.valuation.compiled._subsets import (
    argmax_and_margin,
    coalition_matrices,
    dot,
    member_indices,
)


@inner
def _vote(
    distances: Floats,
    targets: Floats,
    k: int,
    kth_distance: float,
    tie_tolerance: float,
    votes: Floats,
) -> float:
    """The prediction from the ``k`` nearest of these candidates; NaN if a tie decides."""
    total = 0.0
    taken = 0
    tied = 0
    tied_target = 0.0
    is_mixed = False
    votes[:] = 0
    for i in range(len(distances)):
        if distances[i] > kth_distance + tie_tolerance:
            continue
        if distances[i] >= kth_distance - tie_tolerance:
            is_mixed = is_mixed or (tied > 0 and targets[i] != tied_target)
            tied += 1
            tied_target = targets[i]
        total += targets[i]
        taken += 1
        if len(votes):
            votes[int(targets[i])] += 1
    if taken > k and is_mixed:
        return np.nan
    if len(votes) == 0:
        return (total - (taken - k) * tied_target) / k
    votes[int(tied_target)] -= taken - k
    return argmax_and_margin(votes)[0]


@inner
def _write_shares(votes: Floats, k: int, coalition: int, row: int, class_scores: Floats) -> None:
    for label in range(len(votes) if len(class_scores) else 0):
        class_scores[coalition, row, label] = votes[label] / k


@kernel
def from_order(
    row_masks: Bools,
    column_masks: Bools,
    predictions: Floats,
    is_reliable: Bools,
    class_scores: Floats,
    errors: Floats,
    order: Ints,
    distances: Floats,
    tie_tolerance: float,
    y: Floats,
    classes: int,
    k: int,
) -> None:
    """For coalitions of rows, where each test row's ``order`` of training rows never changes."""
    near, targets, votes = np.empty(len(y)), np.empty(len(y)), np.empty(classes)
    for c in range(len(predictions)):
        is_reliable[c] = True
        for t in range(len(order)):
            found = 0
            for rank in range(len(y)):
                if found >= k and distances[t, rank] > near[k - 1] + tie_tolerance:
                    break
                near[found], targets[found] = distances[t, rank], y[order[t, rank]]
                found += row_masks[c, order[t, rank]]
            if found >= k:
                predictions[c, t] = _vote(
                    near[:found], targets[:found], k, near[k - 1], tie_tolerance, votes
                )
                _write_shares(votes, k, c, t, class_scores)
            if found < k or np.isnan(predictions[c, t]):
                is_reliable[c] = False
                break


@vector_kernel
def from_data(
    row_masks: Bools,
    column_masks: Bools,
    predictions: Floats,
    is_reliable: Bools,
    class_scores: Floats,
    errors: Floats,
    X: Floats,
    y: Floats,
    X_test: Floats,
    classes: int,
    standardize: bool,
    k: int,
    relative_tolerance: float,
) -> None:
    votes, nearest = np.empty(classes), np.empty(k)
    for c in range(len(predictions)):
        rows, columns = member_indices(row_masks, c), member_indices(column_masks, c)
        train, test = coalition_matrices(X, X_test, rows, columns, standardize)
        XT = train.T.copy()
        targets = y[rows]
        distances = np.empty(len(rows))
        largest_norm = 0.0
        for i in range(len(rows)):
            largest_norm = max(largest_norm, dot(train[i], train[i]))
        is_reliable[c] = len(rows) >= k
        for t in range(len(test) if is_reliable[c] else 0):
            distances[:] = 0.0
            nearest[:] = np.inf
            for j in range(len(columns)):
                for i in range(len(rows)):
                    distances[i] += (XT[j, i] - test[t, j]) ** 2
            for distance in distances:
                rank = k - 1
                if distance < nearest[rank]:
                    while rank and nearest[rank - 1] > distance:
                        nearest[rank] = nearest[rank - 1]
                        rank -= 1
                    nearest[rank] = distance
            tie_tolerance = relative_tolerance * (largest_norm + dot(test[t], test[t]))
            predictions[c, t] = _vote(distances, targets, k, nearest[k - 1], tie_tolerance, votes)
            _write_shares(votes, k, c, t, class_scores)
            if np.isnan(predictions[c, t]):
                is_reliable[c] = False
                break
