"""Writes 0.1.zip: what version 0.1 stored for some made-up inputs. Run it from the root of a checkout of e4dc059.

PYTHONPATH=. python PATH/TO/make.py FOLDER
"""

import json
import shutil
import sys
from pathlib import Path

from tests.workflows.painted import Study, paint, save

from custom_components.srdi.phantom import make_phantom
from custom_components.workflows.bundles import run_bundle
from tests.training_sets import SPACING, photograph_set, run_job, train

root = Path(sys.argv[1])
study = Study(root / "fundus")
for name, height in (("a", 41), ("b", 61), ("refused", 0)):
    paint(study.inputs / f"{name}.png", height)
study.run()

eye = make_phantom(shape=(10, 120, 96), spacing=SPACING, hole=None, offset_um=(200, 0))
for number, (pixels, mask) in enumerate(zip(eye.scan.pixels // 16 * 16, eye.mask, strict=True)):
    save(root / f"oct/scans/eye/{number}.png", pixels)
    if number == 4:
        save(root / "generated/source/images/one.png", pixels)
        save(root / "generated/source/labels/one.png", mask)
run_bundle(
    "oct_defn",
    "inference",
    dataset_dir=root / "oct/scans",
    output_dir=root / "oct/out",
    spacing_um=SPACING,
    report=False,
)
generation = {"dataset_dir": root / "generated/source", "output_dir": root / "generated/set", "bscans": 2}
run_job("oct_srdi", "inference", "inference.json", **generation)

tiny = root / "training/tiny.json"
eyes = photograph_set(root / "training/eyes")
tiny.write_text(
    json.dumps({"network_def": {"_target_": "torch.nn.Conv2d", "in_channels": 3, "out_channels": 3, "kernel_size": 1}})
)
train("fundus_teacher", tiny, dataset_dir=eyes, output_dir=root / "training/run", epochs=2, val_interval=1)
shutil.rmtree(root / "training/run/tensorboard")
shutil.make_archive(str(Path(__file__).with_name("0.1")), "zip", root)
