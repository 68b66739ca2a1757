"""The training loop of every network, with a time budget, Muon, weight averaging and checkpoints."""

import copy
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import cv2
import torch
from torch import Tensor, nn

from structip_web.training.run_directory import ELAPSED_SECONDS_KEY, STEP_COUNT_KEY

CHECKPOINT_INTERVAL_SECONDS = 60
CPU = torch.device("cpu")

# Given the network and the fraction of the budget used, samples a batch and returns the named terms of its loss.
type LossFunction = Callable[[nn.Module, float], dict[str, Tensor]]


class Muon(torch.optim.Optimizer):
    """Momentum with orthogonalized updates (Jordan et al., 2024). torch.optim.Muon rejects convolution kernels."""

    def __init__(self, kernels: list[nn.Parameter], lr: float, weight_decay: float) -> None:
        super().__init__([{"params": kernels}], {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for kernel in group["params"]:
                momentum = self.state[kernel].setdefault("momentum", torch.zeros_like(kernel))
                momentum.lerp_(kernel.grad, 0.08)
                weights = kernel.movedim(1, -1)  # contiguous, since kernels are channels-last
                x = kernel.grad.lerp(momentum, 0.92).movedim(1, -1).flatten(1).to(get_compute_dtype(kernel.device))
                x /= x.norm() + 1e-7
                for _ in range(4):  # Newton-Schulz iterations move every singular value towards 1
                    gram = x @ x.T
                    x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
                weights.mul_(1 - group["lr"] * group["weight_decay"]).sub_(x.view_as(weights), alpha=group["lr"])


def get_fastest_device() -> torch.device:
    return torch.device("cuda") if torch.cuda.is_available() else CPU


@cache
def get_compute_dtype(device: torch.device) -> torch.dtype:
    """Return bfloat16 if `device` supports it. It is twice as fast there, and much slower elsewhere."""
    if device.type == "cuda":
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float32
    return torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else torch.float32


def use_mixed_precision(device: torch.device = CPU) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=get_compute_dtype(device) is torch.bfloat16)


def fit_network(
    network: nn.Module,
    compute_losses: LossFunction,
    checkpoint_path: Path,
    minutes: float,
    *,
    device: torch.device = CPU,
    learning_rate_factor: float = 1.0,
    thread_count: int = 1,
    report_progress: Callable[[str], None] = print,
) -> nn.Module:
    """Train `network` for `minutes`, and return a copy on the CPU with the moving average of its weights.

    `minutes` is CPU time, or elapsed time on a GPU. Each step calls `compute_losses` in `thread_count` threads at once.
    If `checkpoint_path` exists, resume from it. The time that it records counts towards `minutes`.
    """
    get_time = time.process_time if device == CPU else time.monotonic
    network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    averaged_network = copy.deepcopy(network).eval()
    kernels = [
        weight
        for name, weight in network.named_parameters()
        if (weight.ndim == 4 and min(weight.shape[:2]) >= 16) or (weight.ndim == 2 and name.startswith("blocks."))
    ]
    other_weights = [weight for weight in network.parameters() if all(weight is not kernel for kernel in kernels)]
    optimizers = [
        Muon(kernels, 0.02, 0.02),
        torch.optim.AdamW(other_weights, 3e-3, (0.9, 0.98), weight_decay=0.01, fused=True),
    ]
    peak_learning_rates = [learning_rate_factor * optimizer.defaults["lr"] for optimizer in optimizers]
    components: dict[str, nn.Module | torch.optim.Optimizer]
    components = {"network": network, "average": averaged_network, "muon": optimizers[0], "adam": optimizers[1]}
    step_count, elapsed_seconds, budget_seconds = 0, 0.0, 60 * minutes
    if checkpoint_path.exists():
        checkpoint = torch.load(checkpoint_path, device)
        step_count, elapsed_seconds = checkpoint[STEP_COUNT_KEY], checkpoint[ELAPSED_SECONDS_KEY]
        for key, component in components.items():
            component.load_state_dict(checkpoint[key])
    averaged_tensors, current_tensors = (
        [tensor for tensor in module.state_dict().values() if tensor.is_floating_point()]
        for module in (averaged_network, network)
    )

    def accumulate_gradients(progress: float) -> dict[str, Tensor]:
        with use_mixed_precision(device):
            losses = compute_losses(network, progress)
        torch.stack(list(losses.values())).sum().backward()
        return losses

    executor = ThreadPoolExecutor(initializer=use_one_thread)  # its threads end when it is collected
    while elapsed_seconds < budget_seconds:
        start_time = get_time() - elapsed_seconds
        next_checkpoint_seconds = min(elapsed_seconds + CHECKPOINT_INTERVAL_SECONDS, budget_seconds)
        loss_history = defaultdict(list)
        while elapsed_seconds < next_checkpoint_seconds:
            progress, step_count = elapsed_seconds / budget_seconds, step_count + 1
            futures = [executor.submit(accumulate_gradients, progress) for _ in range(thread_count - 1)]
            losses, *_ = accumulate_gradients(progress), *(future.result() for future in futures)
            for optimizer, peak_learning_rate in zip(optimizers, peak_learning_rates, strict=True):
                optimizer.param_groups[0]["lr"] = peak_learning_rate * min(step_count / 40, 1, (1 - progress) / 0.85)
                optimizer.step()
                optimizer.zero_grad()
            torch._foreach_lerp_(averaged_tensors, current_tensors, max(0.003, 10 / (step_count + 9)))
            for name, loss in losses.items():
                loss_history[name].append(loss.detach())  # item() would wait for the GPU
            elapsed_seconds = get_time() - start_time
        states = {key: component.state_dict() for key, component in components.items()}
        temporary_path = checkpoint_path.with_suffix(".partial")
        torch.save(states | {STEP_COUNT_KEY: step_count, ELAPSED_SECONDS_KEY: elapsed_seconds}, temporary_path)
        temporary_path.replace(checkpoint_path)
        mean_losses = ", ".join(f"{name} {sum(values) / len(values):.4f}" for name, values in loss_history.items())
        report_progress(
            f"{checkpoint_path.stem}: {elapsed_seconds / 60:.1f} of {minutes:g} min, step {step_count}, {mean_losses}"
        )
    return averaged_network.cpu()


def use_one_thread() -> None:
    """Limit torch and OpenCV to one thread. A second adds little on small batches, and doubles the CPU time used."""
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    torch.set_flush_denormal(True)  # the tails of blur kernels underflow, and would slow every product
