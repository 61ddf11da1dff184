"""Changes of tone and sharpness that stand in for other scanners and for digital units' processing."""

import cv2
import numpy as np


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def vary_appearance(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Another look for a float image, with the same mean and spread."""
    low, span = float(pixels.min()), max(float(np.ptp(pixels)), 1e-6)
    varied = ((pixels - low) / span) ** log_uniform(rng, 0.6, 1.7)
    if rng.random() < 0.5:  # digital units boost local contrast
        radius = round(log_uniform(rng, 1, 16)) * 2 + 1
        varied += rng.uniform(0, 1.5) * (varied - cv2.blur(cv2.blur(varied, (radius, radius)), (radius, radius)))
    if rng.random() < 0.2:
        varied = cv2.GaussianBlur(varied, (0, 0), rng.uniform(0.5, 1.2))
    if rng.random() < 0.3:
        varied += rng.standard_normal(varied.shape, np.float32) * np.float32(rng.uniform(0, 0.08) * varied.std())
    return ((varied - varied.mean()) * (pixels.std() / max(varied.std(), 1e-6)) + pixels.mean()).astype(np.float32)


def as_if_digital(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """What a digital unit's processing does, and film does not: sharp edges, and tissue levelled out."""
    if rng.random() < 0.4:
        pixels = pixels + rng.uniform(0, 2.5) * (pixels - cv2.GaussianBlur(pixels, (0, 0), log_uniform(rng, 0.7, 3)))
    if rng.random() < 0.4:
        window = (round(log_uniform(rng, 12, 48)) * 2 + 1,) * 2
        pixels = pixels - rng.uniform(0, 0.8) * (cv2.blur(cv2.blur(pixels, window), window) - pixels.mean())
    if rng.random() < 0.15:  # a small copy
        pixels = cv2.GaussianBlur(pixels, (0, 0), rng.uniform(1, 2))
    return pixels
