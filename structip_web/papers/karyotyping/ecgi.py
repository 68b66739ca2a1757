"""The paper's classifier: error-correcting grammatical inference (ECGI).

Each class has an acyclic automaton whose states carry symbols, and which is initially empty. Each training string is
aligned with it at minimum edit distance, and the states and edges that would have avoided those edits are added. The
counts of edges and of edit operations give the probabilities under which the likelihood of a new string is that of its
best alignment.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax

from structip_web.papers.karyotyping.copenhagen import STEP_SYMBOLS, Sample

CENTROMERE = len(STEP_SYMBOLS)
GAP = CENTROMERE + 1  # the empty symbol, in an edit matrix
_START, _END = 0, 1
_PSEUDOCOUNT = 0.5
_BATCH_SIZE = 128

# An edit matrix holds log weights, indexed [state symbol, string symbol].
_UNIT_EDITS = np.eye(GAP + 1, dtype=np.float32) - 1


def encode_sample(sample: Sample) -> np.ndarray:
    """Return the string of `sample` as symbol indices, with CENTROMERE inserted at the centromere's position."""
    return np.insert([STEP_SYMBOLS.index(symbol) for symbol in sample.string], sample.centromere, CENTROMERE)


class Automaton:
    def __init__(self) -> None:
        self.state_symbols = [GAP, GAP]
        # [state][predecessor]: number of strings that used that edge.
        self.edge_counts: list[Counter[int]] = [Counter(), Counter()]
        self.topological_order: list[int] = []  # the states between start and end; every edge points forwards

    def add_string(self, string: np.ndarray) -> list[tuple[int, int]]:
        """Extend the automaton to accept `string`. Return (state symbol, string symbol) for each alignment step."""
        steps = self._align_string(string) if self.topological_order else [(None, symbol) for symbol in string.tolist()]
        edits = [
            (GAP if state is None else self.state_symbols[state], symbol)
            for state, symbol in steps
            if self.topological_order
        ]
        previous = _START
        for state, symbol in steps:
            if symbol == GAP:
                continue
            if state is None or self.state_symbols[state] != symbol:
                state = len(self.state_symbols)
                self.state_symbols.append(symbol)
                self.edge_counts.append(Counter())
                self.topological_order.insert(
                    0 if previous == _START else self.topological_order.index(previous) + 1, state
                )
            self.edge_counts[state][previous] += 1
            previous = state
        self.edge_counts[_END][previous] += 1
        return edits

    def compute_log_likelihoods(self, strings: Sequence[np.ndarray], edits: np.ndarray) -> np.ndarray:
        """Return the log probability of the best alignment of each of `strings`, under the edit matrix `edits`."""
        outgoing_counts: Counter[int] = Counter()
        for edge_counts in self.edge_counts:
            outgoing_counts.update(edge_counts)
        edges = [
            {source: float(np.log(count / outgoing_counts[source])) for source, count in edge_counts.items()}
            for edge_counts in self.edge_counts
        ]
        lengths = np.array([len(string) for string in strings])
        log_likelihoods = np.empty(len(strings))
        # Batching similar lengths minimises padding.
        for batch in np.array_split(np.argsort(lengths), -(-len(strings) // _BATCH_SIZE)):
            padded = np.zeros((lengths[batch].max(), len(batch)), dtype=int)
            for column, index in enumerate(batch.tolist()):
                padded[: lengths[index], column] = strings[index]
            trellis = self._compute_trellis(padded, edges, edits)[_END]
            trellis[1:] += edits[GAP, padded].cumsum(axis=0)
            log_likelihoods[batch] = trellis[lengths[batch], np.arange(len(batch))]
        return log_likelihoods

    def _compute_trellis(self, strings: np.ndarray, edges: Sequence[dict[int, float]], edits: np.ndarray) -> np.ndarray:
        """Return the best score at each state after t symbols of `strings` (T, N), indexed [state, t, string].

        Scores are relative to inserting all t symbols. An insertion then costs nothing, and each row is a running
        maximum.
        """
        substitution_scores = edits[:GAP, strings] - edits[GAP, strings]
        trellis = np.empty((len(self.state_symbols), len(strings) + 1, strings.shape[1]), dtype=np.float32)
        trellis[_START] = 0
        for state in [*self.topological_order, _END]:
            (source, weight), *other_edges = edges[state].items()
            entry_scores = trellis[source] + weight
            for source, weight in other_edges:
                np.maximum(entry_scores, trellis[source] + weight, out=entry_scores)
            if state == _END:
                trellis[state] = entry_scores
                break
            symbol = self.state_symbols[state]
            state_scores = entry_scores + edits[symbol, GAP]
            np.maximum(state_scores[1:], entry_scores[:-1] + substitution_scores[symbol], out=state_scores[1:])
            np.maximum.accumulate(state_scores, axis=0, out=trellis[state])
        return trellis

    def _align_string(self, string: np.ndarray) -> list[tuple[int | None, int]]:
        """Return the (state, symbol) steps with the fewest edits.

        The state of an insertion is None, and the symbol of a deletion is GAP.
        """
        trellis = self._compute_trellis(
            string[:, None], [dict.fromkeys(edge_counts, 0.0) for edge_counts in self.edge_counts], _UNIT_EDITS
        )[..., 0]

        def choose_predecessor(state: int, t: int) -> int:
            """Return the best predecessor of `state`, breaking ties by edge count."""
            return max(
                self.edge_counts[state], key=lambda source: (trellis[source, t], self.edge_counts[state][source])
            )

        steps: list[tuple[int | None, int]] = []
        t = len(string)
        state = choose_predecessor(_END, t)
        while state != _START or t:
            symbol = int(string[t - 1])
            source = choose_predecessor(state, t - 1) if t and state != _START else None
            if (
                source is not None
                and trellis[source, t - 1] + (symbol == self.state_symbols[state]) == trellis[state, t]
            ):
                steps.append((state, symbol))
                state, t = source, t - 1
            elif t and trellis[state, t - 1] == trellis[state, t]:
                steps.append((None, symbol))
                t -= 1
            else:
                steps.append((state, GAP))
                state = choose_predecessor(state, t)
        return steps[::-1]


@dataclass(frozen=True)
class Ecgi:
    """An ECGI classifier. Create one with `train`.

    Attributes
    ----------
    automata : list of Automaton
        One automaton per class.
    edits : ndarray
        The log probability of each edit operation, shared by all classes.
    """

    automata: list[Automaton]
    edits: np.ndarray

    @classmethod
    def train(cls, samples: Sequence[Sample]) -> Ecgi:
        """Train a classifier.

        Parameters
        ----------
        samples : sequence of Sample
            The training chromosomes. Every label up to the largest must occur.

        Returns
        -------
        Ecgi
            The trained classifier.
        """
        automata = [Automaton() for _ in range(max(sample.label for sample in samples) + 1)]
        counts = np.full((GAP + 1, GAP + 1), _PSEUDOCOUNT)
        counts[GAP, GAP] = 0
        # A string is aligned before it is added, so its edits are representative of an unseen string's.
        for sample in samples:
            for edit in automata[sample.label].add_string(encode_sample(sample)):
                counts[edit] += 1
        insertion_rate = counts[GAP].sum() / counts.sum()
        probability = (
            counts / counts.sum(axis=1, keepdims=True) * np.r_[[1 - insertion_rate] * GAP, insertion_rate][:, None]
        )
        probability[GAP, GAP] = 1
        return cls(automata, np.log(probability, dtype=np.float32))

    def compute_log_posteriors(
        self, samples: Sequence[Sample], report_progress: Callable[[float], None] = lambda _: None
    ) -> np.ndarray:
        """Compute the log posterior of each class, under equal priors.

        Parameters
        ----------
        samples : sequence of Sample
            The chromosomes to classify.
        report_progress : callable, optional
            Called with each completed fraction of the work.

        Returns
        -------
        (len(samples), class_count) ndarray
            The log posteriors.
        """
        strings = [encode_sample(sample) for sample in samples]
        columns = []
        for automaton in self.automata:
            columns.append(automaton.compute_log_likelihoods(strings, self.edits))
            report_progress(1 / len(self.automata))
        return log_softmax(np.stack(columns, axis=1), axis=1)
