"""Drawn mammograms, for tests that must run without any data set."""

import csv

import cv2
import numpy as np

HEIGHT, WIDTH = 384, 256


def phantom(rng, malignant, contrast=90):
    """A half-ellipse of cloudy tissue with a round mass, or a star-shaped one, and that mass's box."""
    breast = cv2.ellipse(np.zeros((HEIGHT, WIDTH), np.float32), (0, 192), (210, 170), 0, 0, 360, 1, -1)
    texture = cv2.GaussianBlur(rng.standard_normal(breast.shape, np.float32), (0, 0), 4)
    x, y, radius = (int(rng.integers(*bounds)) for bounds in ((40, 120), (120, 260), (14, 22)))
    angles = np.linspace(0, 2 * np.pi, 10, endpoint=False) + rng.uniform(0, 6)
    reach = radius * np.tile([1.3, 0.35] if malignant else [1, 1], 5)
    outline = np.column_stack([x + reach * np.cos(angles), y + reach * np.sin(angles)]).astype(np.int32)
    mass = cv2.fillPoly(np.zeros_like(breast), [outline], 1)
    pixels = cv2.GaussianBlur(breast * (110 + 120 * texture) + contrast * mass, (0, 0), 1)
    return pixels.clip(0, 255).astype(np.uint8), (x - radius, y - radius, 2 * radius, 2 * radius)


def write_phantoms(folder, patients):
    """A manifest with no split column."""
    rng = np.random.default_rng(0)
    rows = [["image", "patient", "label", "x", "y", "width", "height", "margins", "density"]]
    for number in range(patients):
        malignant = number % 2 == 1
        pixels, box = phantom(rng, malignant)
        cv2.imwrite(str(folder / f"{number}.png"), pixels)
        label, margins = ("malignant", "spiculated") if malignant else ("benign", "circumscribed")
        rows.append([f"{number}.png", f"PHANTOM{number:03}", label, *box, margins, "ABCD"[number // 2 % 4]])
    with (folder / "phantoms.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return folder / "phantoms.csv"


def write_site(folder, patients, labels, boxed=False):
    """Another hospital's patients. `labels` names the label of each look: "star", "round" or "empty"."""
    rng, looks = np.random.default_rng(1), list(labels)
    rows = [["image", "patient", "label", *(["x", "y", "width", "height"] if boxed else [])]]
    folder.mkdir(exist_ok=True)
    for number in range(patients):
        look = looks[number % len(looks)]
        pixels, box = phantom(rng, look == "star", 0 if look == "empty" else 90)
        cv2.imwrite(str(folder / f"{number}.png"), pixels)
        rows.append([f"{number}.png", f"SITE{number:03}", labels[look], *(box if boxed and look != "empty" else [])])
    with (folder / "site.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return folder / "site.csv"


def scan_phantom(rng, label):
    """Speckled layers that fade with depth, perhaps with a smooth dark lesion or a jagged one that casts a shadow."""
    height, width = 220, 300

    def noise(across, down):
        values = cv2.GaussianBlur(rng.standard_normal((height, width), np.float32), (0, 0), across, sigmaY=down)
        return values / values.std()

    echo = np.exp(0.3 * noise(30, 3) + 0.22 * noise(9, 1) + 0.2 * noise(1.5, 0.6) - np.arange(height)[:, None] / 200)
    echo[:6] *= 1.6
    x, y, radius = (int(rng.integers(*bounds)) for bounds in ((80, 220), (60, 110), (24, 36)))
    angles = np.linspace(0, 2 * np.pi, 14, endpoint=False) + rng.uniform(0, 6)
    reach = radius * np.tile([1.2, 0.5] if label == "malignant" else [1, 1], 7)
    outline = np.column_stack([x + reach * np.cos(angles), y + reach * np.sin(angles)]).astype(np.int32)
    if label != "normal":
        echo *= 1 - 0.85 * cv2.GaussianBlur(
            cv2.fillPoly(np.zeros((height, width), np.float32), [outline], 1), (0, 0), 1
        )
        echo[y + radius :, x - radius : x + radius] *= 0.45 if label == "malignant" else 1.3
    box = () if label == "normal" else (x - radius, y - radius, 2 * radius, 2 * radius)
    return (10 + 110 * echo).clip(0, 255).astype(np.uint8), box


def write_scans(folder, patients, seed=0):
    rng, rows = np.random.default_rng(seed), [["image", "patient", "label", "x", "y", "width", "height"]]
    folder.mkdir(exist_ok=True)
    for number in range(patients):
        pixels, box = scan_phantom(rng, label := ("normal", "benign", "malignant")[number % 3])
        cv2.imwrite(str(folder / f"{number}.png"), pixels)
        rows.append([f"{number}.png", f"SCAN{seed}-{number}", label, *box])
    with (folder / "scans.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return folder / "scans.csv"
