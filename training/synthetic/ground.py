"""The ground of a generated orchard, and the things on it that are not trees."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.random import Generator

from .paint import axes, bumps, colour, log_uniform, noise, over, ramp


@dataclass
class Ground:
    albedo: np.ndarray
    height: np.ndarray  # In pixels.
    plantable: np.ndarray


def ground(rng: Generator, size: int, angle: float, row_gap: float) -> Ground:
    """Soil and grass worked along `angle`, perhaps with a track, a neighbouring field, rocks and sheds."""
    along, across = axes(size, angle)
    earth, turf = soil(rng, size, across), grass(rng, size)
    # Sward grows between the rows, or under them.
    strips = np.cos(2 * np.pi * across / row_gap) * float(rng.choice([0, 0, 0, -2, 1.5]))
    patches = noise(rng, size, log_uniform(rng, 12, 160), 7, rng.uniform(0.65, 1.05))
    cover = ramp(rng.uniform(0.4, 2.5) * (patches + strips + rng.uniform(-3, 3)))
    relief = log_uniform(rng, 0.05, 1) * noise(rng, size, rng.uniform(2, 7)) * (0.4 + cover)
    relief *= ramp(noise(rng, size, 40) + rng.uniform(-1, 2))
    site = Ground(over(earth, turf, cover), relief - relief.min(), np.ones((size, size), bool))
    if rng.random() < 0.3:
        beyond = along > rng.uniform(-0.5, 0.5) * size
        site.plantable &= ~beyond
        if rng.random() < 0.6:
            site.albedo = over(
                site.albedo, grass(rng, size) if rng.random() < 0.6 else soil(rng, size, along), beyond
            )
    if rng.random() < 0.35:
        add_track(rng, site, earth)
    if rng.random() < 0.4:
        add_rocks(rng, site)
    if rng.random() < 0.3:
        add_weeds(rng, site)
    for _ in range(rng.integers(1, 5) * (rng.random() < 0.2)):
        add_shed(rng, site)
    return site


def soil(rng: Generator, size: int, across: np.ndarray) -> np.ndarray:
    first = colour(rng, (12, 48), (0.05, 0.8), (0.25, 0.95))
    second = first * rng.uniform(0.65, 1.2) * rng.lognormal(0, 0.05, 3).astype(np.float32)
    tones = over(first, second, ramp(noise(rng, size, rng.uniform(30, 200), 6)))
    furrows = np.sin(across / rng.uniform(0.6, 3) + 2 * noise(rng, size, 90, 2)) * (0.15 * rng.random() ** 3)
    return tones * np.exp(log_uniform(rng, 0.015, 0.16) * noise(rng, size, 24, 6, 1.0) + furrows)[..., None]


def grass(rng: Generator, size: int) -> np.ndarray:
    lush = colour(rng, (62, 115), (0.35, 0.85), (0.2, 0.65))
    dry = colour(rng, (40, 100), (0.25, 0.8), (0.3, 0.75))
    tones = over(lush, dry, ramp(noise(rng, size, log_uniform(rng, 8, 90), 6, 0.85)))
    texture = log_uniform(rng, 0.03, 0.22) * noise(rng, size, rng.uniform(2, 14), 4, 1.0)
    tussocks = 0.2 * rng.random() ** 2 * bumps(rng, size, rng.uniform(1.2, 3)) * ramp(noise(rng, size, 50))
    return tones * np.exp(texture + tussocks)[..., None]


def add_track(rng: Generator, site: Ground, earth: np.ndarray) -> None:
    size, half_width = len(earth), rng.uniform(9, 28)
    bend = 12 * noise(rng, size, 400, 1) + rng.uniform(-0.4, 0.4) * size
    distance = np.abs(axes(size, rng.uniform(0, np.pi))[1] + bend)
    ruts = 3 - np.abs(distance - 8) if rng.random() < 0.4 else half_width - distance
    surface = earth * rng.uniform(0.8, 1.35) if rng.random() < 0.7 else earth.mean(2, keepdims=True)
    site.albedo = over(site.albedo, surface, ramp(ruts / 2 + noise(rng, size, 8) / 2))
    site.plantable &= distance > half_width + 12


def add_rocks(rng: Generator, site: Ground) -> None:
    size = len(site.height)
    lumps = noise(rng, size, rng.uniform(4, 14)) + 0.6 * noise(rng, size, 80) - rng.uniform(2, 3.3)
    site.albedo = over(site.albedo, colour(rng, (15, 50), (0, 0.2), (0.25, 0.95)), ramp(lumps * 6))
    site.height += np.sqrt(np.maximum(lumps, 0)) * rng.uniform(1, 5)


def add_weeds(rng: Generator, site: Ground) -> None:
    """Green clumps, as wide as a sapling but flat."""
    size = len(site.height)
    clumps = noise(rng, size, rng.uniform(6, 25), 4, 0.8) + 0.5 * noise(rng, size, 90) - rng.uniform(1.2, 2.6)
    site.albedo = over(site.albedo, grass(rng, size), ramp(clumps * rng.uniform(1.5, 5)))
    site.height += np.maximum(clumps, 0) * rng.uniform(0, 1.2)


def add_shed(rng: Generator, site: Ground) -> None:
    """A roof, vehicle or round tank."""
    size = len(site.height)
    length, angle = log_uniform(rng, 18, 150), rng.uniform(0, 180)
    centre, width = rng.uniform(0, size, 2).tolist(), length * rng.uniform(0.35, 1)
    outline = np.zeros((size, size), np.uint8)
    if rng.random() < 0.15:
        cv2.ellipse(outline, (centre, (width, width), 0), 1, -1)
    else:
        cv2.fillConvexPoly(outline, cv2.boxPoints((centre, (length, width), angle)).astype(np.int32), 1)
    ribs = 1 + rng.uniform(0, 0.1) * np.sin(axes(size, np.radians(angle))[0] / rng.uniform(0.5, 2))
    weathered = ribs * np.exp(rng.uniform(0, 0.1) * noise(rng, size, 20, 5))
    roof = colour(rng, (0, 360) if rng.random() < 0.5 else (5, 25), (0, 0.6), (0.12, 1)) * weathered[..., None]
    site.albedo = over(site.albedo, roof, outline)
    site.height = np.where(outline, np.float32(min(width * 0.6, 40)), site.height)
    site.plantable &= cv2.dilate(outline, np.ones((41, 41))) == 0
