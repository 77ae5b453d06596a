"""Time the torch runtime against a plain float32 tile loop on the same device, and compare their classes.

    python benchmarks/gpu.py [cuda|mps|cpu] [TILES]

It needs torch, timm and onnx, and no GIS library. Reading and polygons are not counted.
"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch

from agriseg.core.models import catalog
from agriseg.core.models.runtimes.on_torch import TorchRuntime, rebuilt
from agriseg.core.models.runtimes.runtime import GPU_BATCH
from agriseg.training.synthetic.field import BANDS, field
from agriseg.training.synthetic.orchard import orchard

THREADS = 4


@torch.inference_mode()
def plain(network: torch.nn.Module, tiles: np.ndarray, device: str) -> np.ndarray:
    return np.concatenate([network(torch.from_numpy(tile[None]).to(device)).cpu().numpy() for tile in tiles])


def main(device: str = "cuda", count: str = "1024") -> None:
    for name in catalog.BUNDLED:
        model = catalog.load(name)
        card, valid = model.card, np.ones((model.card.tile,) * 2, bool)
        images = (
            orchard(seed, card.tile).image / np.float32(255)
            if "canopy" in card.classes
            else field(seed, card.tile).image[..., [BANDS.index(band) for band in card.bands]]
            for seed in range(2_000_000, 2_000_008)
        )
        few = np.stack([card.inputs_of(image, valid) for image in images])
        tiles, network = np.resize(few, (int(count), *few.shape[1:])), rebuilt(card, model.weights())
        on_cpu, runtime = plain(network, few, "cpu"), TorchRuntime(card, model.weights(), device)
        agreed = np.equal(*(scores[:, : len(card.classes)].argmax(1) for scores in (on_cpu, runtime(few)))).mean()
        plain(network.to(device), few, device)  # The first calls choose kernels.
        runtime(tiles[:GPU_BATCH])

        start = time.perf_counter()
        plain(network, tiles, device)
        middle = time.perf_counter()
        with ThreadPoolExecutor(THREADS) as pool:
            list(pool.map(runtime, np.split(tiles, range(GPU_BATCH, len(tiles), GPU_BATCH))))
        ratio = (middle - start) / (time.perf_counter() - middle)
        print(f"{name}: {ratio:.1f} times the plain loop; {agreed:.2%} of pixels agree with the CPU", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
