"""The band mapper's batches and losses."""

from collections.abc import Callable
from functools import partial
from threading import Lock

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor, nn
from torch.nn import functional as F

from structip_web.karyotype.classes import CLASSES
from structip_web.karyotype.structure.genome import BIN_TOTAL
from structip_web.karyotype.structure.kinds import LOCATED_KIND_COUNT, Kind
from structip_web.training.examples import UNKNOWN
from structip_web.training.mapper.examples import MapperExamples, Role
from structip_web.training.mapper.network import BandMapper
from structip_web.training.mapper.rendering import TRUNCATION_PROBABILITY, Batch, Renderer
from structip_web.training.mapper.splices import PLAN_DTYPE, Splicer

BATCH_SIZES = {"cpu": 160, "cuda": 2048}  # for each thread
CALIBRATION_BATCH_COUNT = 40
Y_WEIGHT = 4  # a Y is a quarter as common as an autosome, and is the class that a fragment most resembles
QUEUED_BATCH_COUNT = 100  # plans are sampled in bulk, which is much faster


def get_plan_fractions(splicer: Splicer) -> dict[Callable[[int], np.ndarray], float]:
    """Return the fraction of each batch that each of the methods of `splicer` provides."""
    return {
        splicer.plan_normal: 0.3,
        splicer.plan_heterochromatin_variant: 0.025,
        splicer.plan_satellite_variant: 0.015,
        partial(splicer.plan_unspliced, Role.SOURCE): 0.03,
        partial(splicer.plan_unspliced, Role.IMPERFECT): 0.02,
        partial(splicer.plan_unspliced, Role.ARTEFACT): 0.04,
        partial(splicer.plan_unspliced, Role.DEBRIS): 0.008,
        partial(splicer.plan_unspliced, Role.RING): 0.008,
        splicer.plan_satellite_association: 0.01,
        splicer.plan_translocation: 0.23,
        splicer.plan_deletion: 0.085,
        splicer.plan_duplication: 0.04,
        splicer.plan_inversion: 0.06,
        splicer.plan_insertion: 0.05,
        splicer.plan_robertsonian: 0.02,
        splicer.plan_whole_arm: 0.012,
        splicer.plan_isochromosome: 0.012,
        splicer.plan_dicentric: 0.02,
        splicer.plan_fragment: 0.025,
        splicer.plan_marker: 0.01,
    }


def to_tensors(plans: np.ndarray, device: torch.device) -> dict[str, Tensor]:
    return {name: torch.as_tensor(plans[name].copy(), device=device) for name in PLAN_DTYPE.names or ()}


class MapperTrainer:
    """Samples batches and computes losses. `weights` gives each example's relative sampling probability."""

    def __init__(self, examples: MapperExamples, weights: np.ndarray, device: torch.device, seed: int) -> None:
        self.device, self.renderer = device, Renderer(examples, device)
        weights = weights * np.where(examples.rows["label"] == CLASSES.index("Y"), Y_WEIGHT, 1)
        self.splicer = Splicer(examples.rows, examples.cell_indices, weights, seed)
        self.batch_queue: list[dict[str, Tensor]] = []
        self.log_priors = torch.zeros(len(Kind))
        self._sampling_lock = Lock()  # so that the seed fixes the batches, whichever thread takes each

    def compute_losses(self, network: nn.Module, progress: float) -> dict[str, Tensor]:
        with self._sampling_lock, torch.autocast(self.device.type, enabled=False):
            batches = list(self.renderer.render_plans(self._sample_plans()))
        losses = [self._compute_example_losses(network, batch) for batch in batches]
        return {name: torch.cat([each[name] for each in losses]).mean() for name in losses[0]}

    def _compute_example_losses(self, network: nn.Module, batch: Batch) -> dict[str, Tensor]:
        plans = batch.plans
        kinds, classes, upright, breakpoints, tokens = network(batch.strips, batch.size_features)

        # The last segment is the chromosome's own, even where a variant's short arm is another's.
        roles, labels = self.renderer.roles[plans["sources"][:, -1]], self.renderer.labels[plans["sources"][:, -1]]
        is_mapped, is_artefact = roles == Role.SOURCE, batch.kinds == Kind.ARTEFACT
        # With the priors added here, the network's own outputs are likelihoods.
        kind_scores = (kinds + self.log_priors).log_softmax(1)
        kind_losses = torch.where(
            roles == Role.IMPERFECT,
            -kind_scores[:, Kind.NORMAL :].logsumexp(1),
            F.nll_loss(kind_scores, batch.kinds, reduction="none"),
        )
        class_losses = F.cross_entropy(classes, labels.clamp(min=0), reduction="none", label_smoothing=0.002)
        rows = torch.arange(len(kinds), device=self.device)
        breakpoint_losses = _compute_bin_losses(
            breakpoints[rows, batch.kinds.clamp(max=LOCATED_KIND_COUNT - 1)], plans["breakpoints"].nan_to_num()
        )
        token_losses = _compute_bin_losses(tokens[..., 2:], batch.token_bins)
        token_losses += 0.3 * F.binary_cross_entropy_with_logits(
            tokens[..., 1], batch.is_token_forward.float(), reduction="none"
        )
        pose_losses = F.binary_cross_entropy_with_logits(upright, batch.is_upright.float(), reduction="none")
        pose_losses += F.cross_entropy(tokens[..., 0], batch.centromere_weights, reduction="none")
        return {
            "kind": 1.5 * kind_losses,
            "class": 1.5 * class_losses * (batch.kinds == Kind.NORMAL) * (labels != UNKNOWN),
            "breakpoints": (breakpoint_losses * plans["breakpoints"].isfinite()).mean(1) * ~is_artefact,
            "bins": 0.7 * token_losses.mean(1) * is_mapped,
            "pose": 0.15 * pose_losses * is_mapped * ~is_artefact,
        }

    @torch.no_grad()
    def calibrate_network(self, network: BandMapper) -> tuple[float, float]:
        """Fit a temperature for the kind logits and an offset for the abnormal ones, apply both, and return them.

        The examples are as the network will meet them: not augmented, and not spliced if they are normal.
        """
        network.to(self.device)
        outputs = []
        for _ in range(CALIBRATION_BATCH_COUNT):
            plans = self._sample_plans()
            sources, own_sources = plans["sources"], plans["sources"][:, -1:]
            is_homologous = self.renderer.labels[sources] == self.renderer.labels[own_sources]
            plans["sources"] = torch.where(
                (plans["kind"] == Kind.NORMAL)[:, None] & is_homologous, own_sources, sources
            )
            for batch in self.renderer.render_plans(plans, strength=0):
                is_exact = self.renderer.roles[batch.plans["sources"][:, -1]] != Role.IMPERFECT
                outputs.append((network(batch.strips, batch.size_features)[0][is_exact], batch.kinds[is_exact]))
        logits, true_kinds = (torch.cat(parts).cpu() for parts in zip(*outputs, strict=True))
        log_priors, is_abnormal = true_kinds.bincount(minlength=len(Kind)).log(), torch.arange(len(Kind)) < Kind.NORMAL

        def compute_loss(parameters: np.ndarray) -> float:
            temperature, offset = parameters.tolist()
            return F.cross_entropy(logits / temperature + offset * is_abnormal + log_priors, true_kinds).item()

        temperature, offset = minimize(compute_loss, [1.1, 0.1], method="Nelder-Mead", bounds=[(0.7, 3), (-2, 2)]).x
        head = network.cpu().summary_head
        head.weight[: len(Kind)].div_(temperature)
        head.bias[: len(Kind)].div_(temperature).add_(offset * is_abnormal)
        return float(temperature), float(offset)

    def _sample_plans(self) -> dict[str, Tensor]:
        if not self.batch_queue:
            batch_size, splicer = BATCH_SIZES[self.device.type], self.splicer
            plans = np.concatenate(
                [
                    splicer.sample_plans(plan, round(fraction * batch_size * QUEUED_BATCH_COUNT))
                    for plan, fraction in get_plan_fractions(splicer).items()
                ]
            )
            priors = (np.bincount(plans["kind"], minlength=len(Kind)) + 1) / len(plans)
            priors[Kind.ARTEFACT] += TRUNCATION_PROBABILITY
            self.log_priors = torch.tensor(np.log(priors), dtype=torch.float32, device=self.device)
            tensors = to_tensors(plans[splicer.rng.permutation(len(plans))], self.device)
            self.batch_queue = [
                {name: tensor[start : start + batch_size] for name, tensor in tensors.items()}
                for start in range(0, len(plans) - batch_size + 1, batch_size)
            ]
        return self.batch_queue.pop()


def _compute_bin_losses(logits: Tensor, positions: Tensor) -> Tensor:
    """Return the cross-entropy of `logits` for each of `positions`, which is shared between its two nearest bins."""
    positions = (positions - 0.5).clamp(0, BIN_TOTAL - 1.001)[..., None]
    indices = positions.long()
    scores = torch.lerp(logits.gather(-1, indices), logits.gather(-1, indices + 1), positions - indices)
    return logits.logsumexp(-1) - scores[..., 0]
