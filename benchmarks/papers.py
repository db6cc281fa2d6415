"""The jobs that have a baseline."""

import math
from collections.abc import Iterator
from functools import partial

import cv2
import numpy as np
import torch
from monai import metrics
from monai.bundle import ConfigParser
from torch.nn import functional as F

from benchmarks.inputs import new_folder, photographs, scans
from benchmarks.literal import literal, paper_unet
from benchmarks.timing import DEVICE, ON_GPU, Row, faster, seconds, shown, slower
from custom_components.evaluation.metrics import overlap, surface_distances
from custom_components.networks import DEFN
from custom_components.networks.runtime import run_network, to_device
from custom_components.srdi.phantom import make_phantom
from custom_components.workflows.bundles import bundles_folder, run_bundle


def _infer(bundle: str, inputs: object, **options: object) -> None:
    run_bundle(bundle, "inference", dataset_dir=inputs, output_dir=new_folder(), **options)


def defn() -> Iterator[Row]:
    ours = to_device(DEFN(preset="paper"), DEVICE)
    plain, patch = literal(ours), torch.randn(1, 1, 96, 96, 96, device=DEVICE)
    label = torch.randint(4, (1, 96, 96, 96), device=DEVICE)
    passes = (partial(run_network, patch, ours), partial(plain, patch))
    repeats = 5 if ON_GPU else 1
    with torch.no_grad():
        agreement = (passes[0]().argmax(1) == passes[1]().argmax(1)).float().mean()
        forward = [seconds(run, repeats=repeats, warm_up=False) for run in passes]
    yield faster(f"paper DEFN, forward, 96³ (the labels agree in {agreement:.2%})", *forward)

    def step(run: partial, optimizer: torch.optim.Optimizer) -> None:
        optimizer.zero_grad()
        F.cross_entropy(run(), label).backward()
        optimizer.step()

    steps = [
        partial(step, run, torch.optim.AdamW(net.parameters())) for run, net in zip(passes, (ours, plain), strict=True)
    ]
    yield faster("paper DEFN, training step, 96³", *(seconds(run, repeats=repeats) for run in steps))

    windows = math.prod(max(math.ceil((side - 96) / 72), 0) + 1 for side in (49, 496, 512))
    whole = seconds(partial(_infer, "oct_defn", scans(49)))
    yield faster(f"49 × 496 × 512 scan, file to report, against {windows} literal windows", whole, windows * forward[1])
    yield Row("the same, to meshes", shown(seconds(partial(_infer, "oct_defn", scans(49), report=False, meshes=True))))


def fundus() -> Iterator[Row]:
    number = 2000 if ON_GPU else 200
    unet, picture = paper_unet().to(DEVICE).eval(), torch.randn(1, 3, 256, 256, device=DEVICE)
    with torch.no_grad():
        baseline = seconds(partial(unet, picture), repeats=5)
    _infer("fundus_student", photographs(1))
    for name, report in (("mask and row", False), ("mask, row, overlay and review page", True)):
        ours = seconds(partial(_infer, "fundus_student", photographs(number), report=report), repeats=1, warm_up=False)
        yield faster(f"512 px photograph, file to {name}", ours / number, baseline)

    large, folder = photographs(24, 4256, 2832), new_folder()
    mask = cv2.imread(str(large.parent / "0.png"), cv2.IMREAD_GRAYSCALE)

    def decode_and_write() -> None:
        for path in large.parent.glob("*.jpg"):
            cv2.imread(str(path))
            cv2.imwrite(str(folder / f"{path.stem}.png"), mask)

    jobs = (partial(_infer, "fundus_student", large), decode_and_write)
    yield slower("12-megapixel photograph, against decoding and writing", *(seconds(j, repeats=1) / 24 for j in jobs))


def training() -> Iterator[Row]:
    steps = 100 if ON_GPU else 10
    for bundle in ("oct_srdi", "oct_defn", "fundus_teacher", "fundus_student"):
        parser = ConfigParser()
        parser.read_config(bundles_folder() / bundle / "configs/train.json")
        data = scans(9, hole=False, number=2) if bundle.startswith("oct") else photographs(100)
        parser.update(
            {"dataset_dir": data, "steps_per_epoch": steps, "epochs": 1, "train#trainer#train_handlers": None}
        )
        trainer = parser.get_parsed_content("train#trainer")
        loader = trainer.data_loader
        in_memory = [{key: value.to(DEVICE) for key, value in batch.items()} for batch in loader]

        def epoch(batches: object, trainer=trainer) -> None:
            trainer.data_loader, trainer.state.epoch, trainer.state.iteration = batches, 0, 0
            trainer.run()

        epoch(in_memory)
        jobs = (partial(epoch, loader), partial(epoch, in_memory))
        # In turns, since a shared machine's speed drifts by more than the two differ.
        times = [[seconds(job, repeats=1, warm_up=False) / steps for job in jobs] for _ in range(5)]
        yield slower(f"{bundle} training step, against minibatches in memory", *np.median(times, axis=0))


def distances() -> Iterator[Row]:
    reference = make_phantom().mask > 0
    found, step = np.roll(reference, (2, 3), (1, 2)), (0.12, 0.00387, 0.0114)
    pair = [torch.from_numpy(mask)[None, None] for mask in (found, reference)]
    monai = (
        partial(metrics.compute_dice, *pair),
        partial(metrics.compute_hausdorff_distance, *pair, True, spacing=step),
        partial(metrics.compute_hausdorff_distance, *pair, True, percentile=95, spacing=step),
        partial(metrics.compute_average_surface_distance, *pair, True, symmetric=True, spacing=step),
    )
    ours = seconds(lambda: (overlap(found, reference), surface_distances(found, reference, spacing=step)))
    theirs = seconds(lambda: [metric() for metric in monai], repeats=1, warm_up=False)
    yield faster("Dice, HD, HD95 and ASSD of a volume, against MONAI", ours, theirs)
