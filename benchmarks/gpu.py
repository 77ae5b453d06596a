"""Time the torch runtime against a plain float32 tile loop on the same device, and compare their classes.

    python benchmarks/gpu.py [cuda|mps|cpu] [TILES]

It needs torch, timm and onnx, and no GIS library. Reading and polygons are not counted.
"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch

from agriseg.core.io.legend import CANOPY
from agriseg.core.models import catalog
from agriseg.core.models.card import Card
from agriseg.core.models.runtimes.on_torch import TorchRuntime, load_network
from agriseg.core.models.runtimes.runtime import GPU_BATCH
from agriseg.training.synthetic.field import BANDS, generate_field
from agriseg.training.synthetic.orchard import generate_orchard

THREADS = 4  # That call the runtime at once.
SEEDS = range(2_000_000, 2_000_008)  # Of the generated scenes.


def generate_tile(card: Card, seed: int) -> np.ndarray:
    """The network's input for a generated orchard or field."""
    if CANOPY in card.classes:
        image = generate_orchard(seed, card.tile).image / np.float32(255)
    else:
        image = generate_field(seed, card.tile).image[..., [BANDS.index(band) for band in card.bands]]
    return card.make_input_from_image(image, np.ones((card.tile, card.tile), bool))


@torch.inference_mode()
def run_plain_loop(network: torch.nn.Module, tiles: np.ndarray, device: str) -> np.ndarray:
    """One tile at a time, in float32."""
    scores = [network(torch.from_numpy(tile[None]).to(device)).cpu().numpy() for tile in tiles]
    return np.concatenate(scores)


def run_in_batches(runtime: TorchRuntime, tiles: np.ndarray) -> None:
    batches = [tiles[start : start + GPU_BATCH] for start in range(0, len(tiles), GPU_BATCH)]
    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(runtime, batches))


def measure_model(name: str, device: str, count: int) -> tuple[float, float]:
    """The runtime's speed as a multiple of the plain loop's, and the share of pixels that agree with the CPU."""
    model = catalog.load(name)
    card = model.card
    samples = np.stack([generate_tile(card, seed) for seed in SEEDS])
    tiles = np.resize(samples, (count, *samples.shape[1:]))  # The samples, over and over.
    network = load_network(card, model.weights())
    runtime = TorchRuntime(card, model.weights(), device)

    class_count = len(card.classes)
    expected = run_plain_loop(network, samples, "cpu")[:, :class_count].argmax(axis=1)
    found = runtime(samples)[:, :class_count].argmax(axis=1)
    agreement = (found == expected).mean()

    # The first calls choose kernels, so they are not timed.
    run_plain_loop(network.to(device), samples, device)
    runtime(tiles[:GPU_BATCH])

    start = time.perf_counter()
    run_plain_loop(network, tiles, device)
    plain_s = time.perf_counter() - start

    start = time.perf_counter()
    run_in_batches(runtime, tiles)
    runtime_s = time.perf_counter() - start
    return plain_s / runtime_s, agreement


def main(device: str = "cuda", count: str = "1024") -> None:
    for name in catalog.BUNDLED:
        ratio, agreed = measure_model(name, device, int(count))
        print(f"{name}: {ratio:.1f} times the plain loop; {agreed:.2%} of pixels agree with the CPU", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
