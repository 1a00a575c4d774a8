"""Learn to predict a robot's actions from shuffled windows of RLDS episodes, in PyTorch.

    python examples/robot_episodes.py                                    # On made-up episodes.
    python examples/robot_episodes.py ~/tensorflow_datasets/NAME

Each step needs an `action`, and an `observation` with an `image` and a `state`. No other feature is
read, and a frame is decoded only when its window is about to be delivered.
"""

from __future__ import annotations

import argparse
import tempfile
from pathlib import Path

import tfds_samples
import torch
from torch import Tensor, nn

import seqfeed as sf
from seqfeed.torch import Loader

HISTORY = 2
FEATURES = ["steps/observation/image", "steps/observation/state", "steps/action"]


class Policy(nn.Module):
    def __init__(self, states: int, actions: int) -> None:
        super().__init__()
        self.eye = nn.Sequential(
            nn.Conv2d(3 * HISTORY, 8, 4, stride=4), nn.ReLU(), nn.AdaptiveAvgPool2d(2), nn.Flatten()
        )
        self.head = nn.Linear(32 + states * HISTORY, actions)

    def forward(self, images: Tensor, states: Tensor) -> Tensor:
        """Take [windows, steps, height, width, 3] and [windows, steps, states]."""
        seen = self.eye(images.permute(0, 1, 4, 2, 3).flatten(1, 2) / 255)
        return self.head(torch.cat([seen, states.flatten(1).float()], 1))


def train(folder: str | Path, epochs: int, batch_size: int) -> None:
    episodes = sf.read_tfds(folder, "train", features=FEATURES)
    windows = episodes.windows(HISTORY).shuffle(seed=0)
    print(f"{len(windows)} windows of {len(episodes)} episodes")
    step = sf.tfds_info(folder).features["steps"]
    torch.manual_seed(0)
    model = Policy(step["observation"]["state"].shape[-1], step["action"].shape[-1])
    optimizer = torch.optim.Adam(model.parameters(), 5e-3)
    loader = Loader(windows.padded_batch(batch_size))
    for epoch in range(epochs):
        losses = []
        for batch in loader:
            observation, actions = batch["steps"]["observation"], batch["steps"]["action"].values
            predicted = model(observation["image"].values, observation["state"].values)
            loss = nn.functional.mse_loss(predicted, actions[:, -1].float())
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
        print(f"epoch {epoch}: loss {sum(losses) / len(losses):.5f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", nargs="?")
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--batch-size", type=int, default=32)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.folder or tfds_samples.episodes(Path(scratch), count=20, size=32)
        train(folder, options.epochs, options.batch_size)


if __name__ == "__main__":
    main()
