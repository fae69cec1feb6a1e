"""The optimisers of a recipe, their learning rate over time, and the average of the weights."""

import copy
import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.optim.swa_utils import get_ema_multi_avg_fn

from hsisr.networks.network import Network
from hsisr.training.muon import Muon
from hsisr.training.recipe import TrainingSettings

WARM_UP_STEPS = 40
ADAM_SHARE = 0.3
"""Beside Muon, the first and last layers take Adam, at this share of the rate."""
MODULATION_SHARE = 2.0
LONGEST_GRADIENT = 1.0


class _Together:
    """Several optimisers as one, so that an overflow in float16 makes all of them skip the step."""

    def __init__(self, optimisers: list[torch.optim.Optimizer]) -> None:
        self.optimisers = optimisers
        self.param_groups = [group for optimiser in optimisers for group in optimiser.param_groups]

    def step(self) -> None:
        for optimiser in self.optimisers:
            optimiser.step()


class Optimisation:
    def __init__(
        self, network: Network, training: TrainingSettings, precision: torch.dtype
    ) -> None:
        self.training, self.parameters = training, dict(network.named_parameters())
        self.averaged = copy.deepcopy(network).requires_grad_(False)
        """The running average of the weights, which is what a run scores and keeps."""
        device = "cuda" if next(network.parameters()).is_cuda else "cpu"
        self.scaler = torch.GradScaler(device, enabled=precision == torch.half)
        self.optimisers: list[torch.optim.Optimizer]
        if training.optimiser == "adam":
            everything = [{"params": list(self.parameters.values()), "share": 1.0}]
            self.optimisers = [torch.optim.AdamW(everything, weight_decay=training.weight_decay)]
            return
        hidden, ends, modulation = [], [], []
        for name, parameter in self.parameters.items():
            if name.startswith("modulation"):
                modulation.append(parameter)
            elif parameter.ndim < 4 or {"head", "tails"} & set(name.split(".")):
                ends.append(parameter)
            else:
                hidden.append(parameter)
        groups = [
            {"params": ends, "share": ADAM_SHARE},
            {"params": modulation, "share": MODULATION_SHARE},
        ]
        work = torch.bfloat16 if precision == torch.bfloat16 else torch.float
        self.optimisers = [
            Muon(hidden, training.learning_rate, training.weight_decay, work),
            torch.optim.Adam(groups, betas=(0.9, 0.99), foreach=True),
        ]

    def rate(self, step: int, done: float, epoch: float) -> float:
        training = self.training
        if training.schedule == "linear":
            return training.learning_rate * min(1 - done, (step + 1) / WARM_UP_STEPS)
        halvings = epoch // training.halving_epochs if training.schedule == "halving" else 0
        return training.learning_rate * 0.5**halvings

    def step(
        self, loss: Tensor, rate: float, step: int, share: Callable[[list[Tensor]], None]
    ) -> None:
        """Update the weights and their average. `share` averages gradients over the ranks."""
        self.scaler.scale(loss).backward()
        share([p.grad for p in self.parameters.values() if p.grad is not None])
        together: Any = _Together(self.optimisers)
        self.scaler.unscale_(together)
        for group in together.param_groups:
            group["lr"] = rate * group.get("share", 1.0)
        longest = LONGEST_GRADIENT if self.training.optimiser == "muon" else math.inf
        # One gradient that is not finite would spoil every weight.
        if torch.nn.utils.clip_grad_norm_(self.parameters.values(), longest).isfinite():
            self.scaler.step(together)
        for optimiser in self.optimisers:
            optimiser.zero_grad()
        self.scaler.update()
        average = get_ema_multi_avg_fn(1 - 1 / (1 + self.training.averaging * step))
        average([*self.averaged.parameters()], [*self.parameters.values()], None)

    def state(self) -> dict[str, Tensor]:
        """The parameters, and under `name/key` each one's average and optimiser moments."""
        state: dict[str, Tensor] = dict(self.parameters)
        state |= {f"{name}/average": mean for name, mean in self.averaged.named_parameters()}
        for optimiser in self.optimisers:
            for name, parameter in self.parameters.items():
                state |= {f"{name}/{k}": v for k, v in optimiser.state.get(parameter, {}).items()}
        return {name: tensor.detach().cpu().contiguous() for name, tensor in state.items()}

    @torch.no_grad()
    def restore(self, state: dict[str, Tensor]) -> None:
        owners = {
            p: o for o in self.optimisers for group in o.param_groups for p in group["params"]
        }
        for path, tensor in state.items():
            name, _, key = path.partition("/")
            parameter = self.parameters[name]
            if not key:
                parameter.copy_(tensor)
            elif key == "average":
                self.averaged.get_parameter(name).copy_(tensor)
            else:
                like = tensor if key == "step" else torch.empty_like(parameter).copy_(tensor)
                owners[parameter].state[parameter][key] = like
