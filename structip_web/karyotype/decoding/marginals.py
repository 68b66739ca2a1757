"""The marginal probability of each label for each row, over all labellings under cardinality constraints.

The marginals are ratios of permanents, so exact values take exponential time. Belief propagation is fast, and accurate
where uncertainty is spread over many rows, but it is overconfident on short cycles, such as two chromosomes that may be
swapped. It therefore runs first, and each block of constraints that compete for the same rows is then solved exactly by
dynamic programming.
"""

import numpy as np

from structip_web.karyotype.decoding.constraints import CardinalityConstraints

MAX_STATE_COUNT = 729  # six diploid classes per block
_EPSILON = 1e-300
_MIN_ROW_MEMBERSHIP = 2e-3  # a row with a lower probability of counting towards a block is omitted from it
_MIN_PAIR_COUPLING = 0.02  # the fraction of a row for which two constraints must compete to join one block
_MIN_BLOCK_COUPLING = 0.1  # below this total, a block's cycles change a probability by about 0.001
_CONVERGENCE_TOLERANCE = 3e-3  # propagation stops when no probability changes by more
_MAX_LOG_ODDS = 80.0
_MAX_ITERATIONS = 30
_DAMPING = 0.25


def compute_marginals(
    evidence: np.ndarray, constraints: CardinalityConstraints, max_state_count: int = MAX_STATE_COUNT
) -> np.ndarray:
    """Return (n, L) probabilities from the finite (n, L) log-likelihoods in `evidence`.

    The result is exact if the joint state space of `constraints` has at most `max_state_count` states.
    """
    constraints = constraints.select_subset(constraints.min_count > 0)
    if not len(evidence) or not len(constraints.min_count):
        return _compute_softmax(evidence)
    if np.log(constraints.min_count + 1).sum() <= np.log(max_state_count + 0.5):
        return _compute_softmax(evidence + _compute_exact_messages(_compute_softmax(evidence), constraints))

    messages = _propagate_beliefs(evidence, constraints)
    logits = evidence + messages @ constraints.label_mask
    # A cycle on which propagation converged wrongly is visible only in the evidence, so use the maximum of both.
    max_probabilities = np.maximum(_compute_softmax(logits), _compute_softmax(evidence))
    membership = (max_probabilities @ constraints.label_mask.T) * constraints.row_mask
    corrected_logits = logits.copy()
    for block in _find_blocks(membership, constraints.min_count, max_state_count):
        rows = np.flatnonzero(membership[:, block].sum(axis=1) > _MIN_ROW_MEMBERSHIP)
        approximate_messages = messages[rows][:, block] @ constraints.label_mask[block]
        cavity_probabilities = _compute_softmax(logits[rows] - approximate_messages)
        exact_messages = _compute_exact_messages(cavity_probabilities, constraints.select_subset(block, rows))
        corrected_logits[rows] += exact_messages - approximate_messages
    return _compute_softmax(corrected_logits)


def _compute_softmax(logits: np.ndarray) -> np.ndarray:
    weights = np.exp(logits - logits.max(axis=1, keepdims=True))  # SciPy's softmax is mostly overhead at this size
    return weights / weights.sum(axis=1, keepdims=True)


def _find_blocks(membership: np.ndarray, min_counts: np.ndarray, max_state_count: int) -> list[np.ndarray]:
    """Group constraints into blocks of two or more, merging the most coupled pairs first, up to `max_state_count`."""
    coupling = np.triu(membership.T @ membership, k=1)
    first_indices, second_indices = np.nonzero(coupling > _MIN_PAIR_COUPLING)
    order = np.argsort(-coupling[first_indices, second_indices])
    block_ids = np.arange(len(min_counts))
    state_counts = (min_counts + 1).tolist()
    for i, j in zip(first_indices[order], second_indices[order], strict=True):
        target_id, source_id = block_ids[i], block_ids[j]
        if target_id != source_id and state_counts[target_id] * state_counts[source_id] <= max_state_count:
            state_counts[target_id] *= state_counts[source_id]
            block_ids[block_ids == source_id] = target_id
    block_coupling = np.bincount(block_ids, (coupling * (block_ids == block_ids[:, None])).sum(axis=1))
    return [np.flatnonzero(block_ids == block_id) for block_id in np.flatnonzero(block_coupling > _MIN_BLOCK_COUPLING)]


def _compute_exact_messages(probabilities: np.ndarray, constraints: CardinalityConstraints) -> np.ndarray:
    """Return the (n, L) log weight of all other rows' labellings given each row's label, up to a constant per row.

    This is the forward-backward algorithm over the rows. Its state is the remaining shortfall of each constraint.
    """
    shortfalls = np.indices(constraints.min_count + 1).reshape(len(constraints.min_count), -1)
    state_count = shortfalls.shape[1]
    strides = state_count // np.cumprod(constraints.min_count + 1)
    # Labels that count towards the same constraints cause the same transition, so they are summed into one group.
    _, representative_labels, label_groups = np.unique(
        strides @ constraints.label_mask, return_index=True, return_inverse=True
    )
    weights = probabilities @ (label_groups[:, None] == np.arange(len(representative_labels)))
    membership = constraints.row_mask[:, None, :] & constraints.label_mask.T[representative_labels]
    decrements = membership @ ((shortfalls > 0) * strides[:, None].astype(float))
    next_states = (np.arange(state_count) - decrements).astype(np.intp)

    backward = np.exp(-constraints.compute_costs(shortfalls.T).sum(axis=1))
    suffix_weights = np.empty(next_states.shape)
    for row in reversed(range(len(weights))):
        suffix_weights[row] = backward[next_states[row]]
        backward = weights[row] @ suffix_weights[row]
        backward /= backward.max() + _EPSILON

    forward: np.ndarray = np.zeros(state_count)
    forward[-1] = 1
    messages = np.empty(weights.shape)
    for row in range(len(weights)):
        messages[row] = suffix_weights[row] @ forward
        forward = np.bincount(next_states[row].ravel(), (weights[row, :, None] * forward).ravel(), state_count)
        forward = forward / forward.max()
    return np.log(messages + _EPSILON)[:, label_groups]


def _propagate_beliefs(evidence: np.ndarray, constraints: CardinalityConstraints) -> np.ndarray:
    """Return the (n, Q) log odds that each constraint adds to each row's membership of it."""
    member_labels, other_labels = constraints.label_mask.T.astype(float), (~constraints.label_mask.T).astype(float)
    max_count = constraints.min_count.max()
    shortfalls = constraints.min_count - np.arange(max_count + 1)[:, None]
    count_weights = np.exp(-constraints.compute_costs(shortfalls))[:, None, :]
    messages, beliefs = np.zeros(constraints.row_mask.shape), _compute_softmax(evidence)
    for iteration in range(_MAX_ITERATIONS):
        log_odds = np.log((beliefs @ member_labels + _EPSILON) / (beliefs @ other_labels + _EPSILON)) - messages
        odds = np.exp(log_odds.clip(-_MAX_LOG_ODDS, _MAX_LOG_ODDS)) * constraints.row_mask
        count_probabilities = _compute_leave_one_out_counts(odds, max_count)
        weight_with_row = (count_probabilities[:-1] * count_weights[1:]).sum(axis=0) + count_probabilities[-1]
        weight_without_row = (count_probabilities * count_weights).sum(axis=0)
        update = (
            np.log((weight_with_row + _EPSILON) / (weight_without_row + _EPSILON)) * constraints.row_mask - messages
        )
        messages += update * (1 - _DAMPING if iteration else 1)
        beliefs, previous_beliefs = _compute_softmax(evidence + messages @ member_labels.T), beliefs
        if np.abs(beliefs - previous_beliefs).max() < _CONVERGENCE_TOLERANCE:
            break
    return messages


def _compute_leave_one_out_counts(odds: np.ndarray, max_count: int) -> np.ndarray:
    """Return the probability that 0, 1, ..., `max_count` or more of the other rows count towards each constraint.

    `odds` has shape (n, Q), and the result has shape (max_count + 1, n, Q).
    """
    # Combine prefix and suffix sums: subtracting a row from the total would lose the small terms to rounding.
    bidirectional_odds = np.stack([odds, odds[::-1]])

    def compute_prefix_sums(terms: np.ndarray) -> np.ndarray:
        sums = np.zeros_like(terms)
        np.cumsum(terms[:, :-1], axis=1, out=sums[:, 1:])
        return sums

    log_totals = compute_prefix_sums(np.log1p(bidirectional_odds))
    log_zero_probability = -log_totals[0] - log_totals[1, ::-1]
    polynomials = [np.ones_like(bidirectional_odds)]  # the elementary symmetric polynomials of the odds
    for _ in range(1, max_count):
        polynomials.append(compute_prefix_sums(bidirectional_odds * polynomials[-1]))
    probabilities = np.empty((max_count + 1, *odds.shape))
    probabilities[0] = np.exp(log_zero_probability)
    for count in range(1, max_count):
        convolution = sum(polynomials[k][0] * polynomials[count - k][1, ::-1] for k in range(count + 1))
        probabilities[count] = probabilities[0] * convolution
    probabilities[max_count] = (-np.expm1(log_zero_probability) - probabilities[1:max_count].sum(axis=0)).clip(min=0)
    return probabilities
