"""One step of learning: forward, loss, backward, update."""

import copy
from contextlib import nullcontext

import torch
from torch import Tensor, nn

from mnist_tui.data.arrays import Tensors
from mnist_tui.models.building import copied, load_weights, unwrapped
from mnist_tui.models.placement import placed
from mnist_tui.models.threads import side_by_side
from mnist_tui.runs.checkpoint import Checkpoint
from mnist_tui.runs.info import Hardware
from mnist_tui.settings.definition import Settings
from mnist_tui.training import optimizers
from mnist_tui.training.losses import mean_loss
from mnist_tui.training.shards import LEAST_IMAGES, replica

BATCH_NORMS = (nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d, nn.SyncBatchNorm)
Shard = tuple[nn.Module, Tensor, Tensor]  # a model, and its images and labels


class Learner:
    """A model and its optimizer.

    `model` is float32, and is what gets updated, evaluated and saved. In bfloat16, the forward
    and backward passes go through a twin with rounded weights. That gives the same numbers as
    autocast, which rounds the weights afresh into new memory at every step.
    """

    def __init__(self, model: nn.Module, settings: Settings, hardware: Hardware) -> None:
        self.model = placed(model, hardware.device)
        is_bfloat16 = hardware.precision == "bfloat16"
        has_twin = is_bfloat16 and not settings.own_model  # unknown layers need autocast's rules
        self.input_type = torch.bfloat16 if has_twin else torch.float32
        self._twin = _bfloat16_twin(model) if has_twin else model
        self._casting = (
            torch.autocast(hardware.device, torch.bfloat16)
            if is_bfloat16 and not has_twin
            else nullcontext()
        )
        self._twin.train()
        shards = 1 if settings.is_transfer else hardware.shards  # which serve its features alone
        # A model for each shard of a batch, all on the same weights.
        self._twins = [self._twin, *(replica(self._twin, n) for n in range(1, shards))]
        norms = (layer for layer in self._twin.modules() if isinstance(layer, BATCH_NORMS))
        self._norms = [norm for norm in norms if norm.training]  # not those that a model froze

        self.weights = {
            name: weight.detach() for name, weight in unwrapped(model).named_parameters()
        }
        # What gradients are taken of: the weights themselves, or else their rounded twins.
        self._working = dict(unwrapped(self._twin).named_parameters())
        self._grads = {  # room for the rounded ones' gradients, in float32
            name: torch.zeros_like(weight)
            for name, weight in self.weights.items()
            if self._working[name].dtype != weight.dtype
        }
        self._rounded = [(self._working[name].detach(), self.weights[name]) for name in self._grads]
        self.states = {name: optimizers.start(w, settings) for name, w in self.weights.items()}

    def learn(
        self, images: Tensor, labels: Tensor, rate: float, settings: Settings
    ) -> tuple[Tensor, Tensor]:
        """Train on one batch. Returns its loss and logits, from before the update."""
        loss, logits, grads = self.gradients(images, labels, settings)
        self.update(grads, rate, settings)
        return loss, logits

    def gradients(
        self, images: Tensor, labels: Tensor, settings: Settings
    ) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
        """A batch's loss and logits, and the gradient of each weight that it reaches."""
        for norm in self._norms:
            norm.training = len(images) > 1  # one image has no spread to normalise by
        names = [name for name, weight in self._working.items() if weight.requires_grad]

        def work(shard: Shard) -> tuple[Tensor, Tensor, list[Tensor | None]]:
            loss, logits = self._forward(shard, len(images), settings)
            if len(self._twins) > 1:  # whose backward passes must not meet in `.grad`
                found = torch.autograd.grad(loss, [self._working[name] for name in names])
                return loss.detach(), logits.detach(), list(found)
            loss.backward()
            return loss.detach(), logits.detach(), [_taken(self._working[name]) for name in names]

        (loss, logits, first), *others = side_by_side(work, _shards(self._twins, images, labels))
        grads = {
            name: self._grads[name].copy_(grad) if name in self._grads else grad
            for name, grad in zip(names, first, strict=True)
            if grad is not None
        }
        for more_loss, more_logits, more in others:  # in order, so that the rounding repeats
            loss = loss + more_loss
            logits = torch.cat([logits, more_logits])
            for grad, addend in zip(grads.values(), filter(torch.is_tensor, more), strict=True):
                grad.add_(addend)
        return loss, logits, grads

    def _forward(self, shard: Shard, batch_size: int, settings: Settings) -> tuple[Tensor, Tensor]:
        """A shard's part of its batch's mean loss, and its logits."""
        twin, images, labels = shard
        with self._casting:
            logits = twin(images).float()
        loss = mean_loss(logits, labels, settings)
        return loss if len(images) == batch_size else loss * (len(images) / batch_size), logits

    def update(self, grads: dict[str, Tensor], rate: float, settings: Settings) -> None:
        weights = [self.weights[n] for n in grads]
        states = [self.states[n] for n in grads]
        optimizers.update(weights, list(grads.values()), states, rate, settings)
        self._refresh_twin()

    def trial_loss(self, images: Tensor, labels: Tensor, settings: Settings) -> float:
        """A batch's loss as training finds it, but with no batch norm's statistics moved."""
        shards = _shards([copied(twin, twin.parameters()) for twin in self._twins], images, labels)
        with torch.no_grad():
            return sum(self._forward(shard, len(images), settings)[0].item() for shard in shards)

    def _refresh_twin(self) -> None:
        for rounded, weight in self._rounded:
            rounded.copy_(weight)

    def is_finite(self) -> bool:
        return all(tensor.sum().isfinite() for tensor in self.model.state_dict().values())

    def _optimizer_state(self) -> dict[str, Tensor]:
        return {
            f"{name}/{part}": tensor
            for name, state in self.states.items()
            for part, tensor in state.items()
        }

    def tensors(self) -> Tensors:
        parts = {"model": unwrapped(self.model).state_dict(), "optimizer": self._optimizer_state()}
        named = {f"{p}/{k}": v for p, state in parts.items() for k, v in state.items()}
        return {name: tensor.detach().cpu().contiguous().numpy() for name, tensor in named.items()}

    def restore(self, checkpoint: Checkpoint) -> None:
        load_weights(self.model, checkpoint.part("model"))
        saved = checkpoint.part("optimizer")
        for name, tensor in self._optimizer_state().items():
            tensor.copy_(torch.from_numpy(saved[name]))
        self._refresh_twin()


def _shards(twins: list[nn.Module], images: Tensor, labels: Tensor) -> list[Shard]:
    if (count := min(len(twins), len(images) // LEAST_IMAGES)) < 2:
        return [(twins[0], images, labels)]
    return list(zip(twins, images.tensor_split(count), labels.tensor_split(count), strict=False))


def _taken(weight: Tensor) -> Tensor | None:
    grad = weight.grad
    weight.grad = None
    return grad


def _bfloat16_twin(model: nn.Module) -> nn.Module:
    """A copy with bfloat16 dense and convolution weights, sharing every other tensor."""
    stand_ins: dict[int, Tensor] = {id(t): t for t in (*model.parameters(), *model.buffers())}
    for layer in model.modules():
        if isinstance(layer, nn.Linear | nn.Conv2d):
            for weight in layer.parameters():
                stand_ins[id(weight)] = nn.Parameter(weight.detach().bfloat16())
    return copy.deepcopy(model, stand_ins)
