"""Train three lesion classifiers in PyTorch, as a researcher would, and export them to ONNX.

It imports nothing from this project: uv run --no-project --with timm,onnxscript,opencv-python-headless python FILE ...
"""

import argparse
import csv
import json
import zlib
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import timm
import torch

SIZE, CONTEXT, BATCH = 112, 1.5, 32
Row = dict[str, str]


class Design(NamedTuple):
    weights: str
    mean: list[float]
    std: list[float]
    classes: int = 1
    ending: torch.nn.Module = torch.nn.Identity()
    learning_rate: float = 5e-4
    options: dict[str, int] = {}


# Each differs in its input and its output too.
DESIGNS = {
    "resnet18": Design("resnet18.a1_in1k", [0.5], [0.25], learning_rate=1e-3),
    "efficientnet_b0": Design(
        "efficientnet_b0.ra_in1k", [0.485, 0.456, 0.406], [0.229, 0.224, 0.225], ending=torch.nn.Sigmoid()
    ),
    "vit_tiny": Design(
        "vit_tiny_patch16_224.augreg_in21k_ft_in1k",
        [0.5] * 3,
        [0.5] * 3,
        classes=2,
        learning_rate=1e-4,
        options={"img_size": SIZE},
    ),
}


def split_rows(manifest: Path, out: Path) -> list[Row]:
    """Write the manifest again with a quarter of the training patients as `validation`, and return the rest."""
    with manifest.open(newline="") as file:
        rows = list(csv.DictReader(file))
    for row in rows:
        row["image"] = str((manifest.parent / row["image"]).resolve())
        if row["split"] == "train" and zlib.crc32(row["patient"].encode()) % 4 == 0:
            row["split"] = "validation"
    with (out / "masses.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return [row for row in rows if row["split"] == "train"]


def patch(image: np.ndarray, row: Row, rng: np.random.Generator) -> np.ndarray:
    x, y, width, height = (float(row[name]) for name in ("x", "y", "width", "height"))
    centre = np.array([x + width / 2, y + height / 2])
    scale = SIZE / (CONTEXT * max(width, height)) * rng.uniform(0.85, 1.15)
    matrix = cv2.getRotationMatrix2D(centre.tolist(), rng.uniform(0, 360), scale)
    matrix[:, 2] += SIZE / 2 - centre + rng.uniform(-6, 6, 2)
    pixels = cv2.warpAffine(image, matrix, (SIZE, SIZE), borderMode=cv2.BORDER_REFLECT) / np.float32(255)
    return pixels[:, :: rng.choice([1, -1])] ** rng.uniform(0.8, 1.25)


def trained(design: Design, rows: list[Row], epochs: int) -> torch.nn.Module:
    torch.manual_seed(0)
    rng, steps = np.random.default_rng(0), epochs * len(rows) // BATCH
    images = [np.asarray(cv2.imread(row["image"], cv2.IMREAD_GRAYSCALE)) for row in rows]
    labels = torch.tensor([row["label"] == "malignant" for row in rows]).float()
    mean, std = (torch.tensor(each)[:, None, None] for each in (design.mean, design.std))
    model = timm.create_model(
        design.weights, pretrained=True, num_classes=design.classes, in_chans=len(mean), **design.options
    ).to(memory_format=torch.channels_last)
    torch.nn.init.zeros_(model.get_classifier().weight)
    optimizer = torch.optim.AdamW(model.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, design.learning_rate, steps, pct_start=0.1)
    for _ in range(steps):
        drawn = rng.integers(len(rows), size=BATCH)
        patches = torch.tensor(np.stack([patch(images[index], rows[index], rng) for index in drawn]))
        scores = model((patches[:, None] - mean) / std)
        logits = scores[:, 1] - scores[:, 0] if design.classes == 2 else scores[:, 0]
        optimizer.zero_grad()
        torch.nn.functional.binary_cross_entropy_with_logits(logits, labels[drawn]).backward()
        optimizer.step()
        schedule.step()
    return torch.nn.Sequential(model, design.ending).to(memory_format=torch.contiguous_format).eval()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--epochs", type=int, default=6)
    arguments = parser.parse_args()
    arguments.out.mkdir(parents=True, exist_ok=True)
    rows = split_rows(arguments.manifest, arguments.out)
    for name, design in DESIGNS.items():
        if not (file := arguments.out / f"{name}.onnx").exists():
            model, example = trained(design, rows, arguments.epochs), torch.zeros(1, len(design.mean), SIZE, SIZE)
            torch.onnx.export(model, (example,), file, external_data=False)
            feeding = {"mean": design.mean, "std": design.std, "context": CONTEXT}
            file.with_suffix(".json").write_text(json.dumps(feeding))


if __name__ == "__main__":
    main()
