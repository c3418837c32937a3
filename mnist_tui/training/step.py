"""One step of learning: forward, loss, backward, update. All else exists to repeat this."""

from torch import Tensor

from mnist_tui.settings.definition import Settings
from mnist_tui.training.batches import Batch
from mnist_tui.training.losses import mean_loss
from mnist_tui.training.optimizers import Updater
from mnist_tui.training.shards import Shard, ShardedModel


def train_step(
    model: ShardedModel, optimizer: Updater, batch: Batch, rate: float, settings: Settings
) -> tuple[Tensor, Tensor]:
    """Train on one batch. Returns its loss and its logits, from before the update."""

    def backpropagate(shard: Shard) -> tuple[Tensor, Tensor]:
        logits = shard.model(shard.images)  # forward: N images become N×classes numbers
        loss = mean_loss(logits, shard.labels, settings) * shard.share  # loss: how wrong they are
        loss.backward()  # backward: how the loss changes with each weight
        return loss, logits

    # A shard is one core's share of the batch. With a single core, it is the whole batch.
    loss, logits, gradients = model.over_shards(backpropagate, batch)
    optimizer.update(gradients, rate, settings)  # update: each weight moves against its gradient
    return loss, logits
