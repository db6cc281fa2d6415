"""The holes on which `oct_srdi` picks its best weights."""

import numpy as np
import pytest
from monai.bundle import ConfigParser

from custom_components.io.masks import write_scan_mask
from custom_components.io.records import Scan
from custom_components.labels import HOLE
from custom_components.workflows.bundles import bundles_folder, own_config
from tests.training_sets import SPACING, healthy_scan, rows_of, scan_set, train


def validation_steps():
    with own_config():
        parser = ConfigParser(ConfigParser.load_config_file(bundles_folder() / "oct_srdi/configs/train.json"))
        return parser.get_parsed_content("validate#preprocessing")


def test_each_case_keeps_its_own_hole_in_every_epoch_and_run(tmp_path):
    scan_set(tmp_path)
    first, second = (
        {key: str(tmp_path / f"{name}{i}.nii.gz") for key, name in (("image", "scan"), ("label", "label"))}
        for i in (0, 1)
    )
    steps = validation_steps()
    wanted, other, next_epoch, resumed = steps(first), steps(second), steps(first), validation_steps()(first)
    assert HOLE in wanted["label"] and wanted["injected"] != other["injected"]
    for again in (next_epoch, resumed):
        assert all(np.array_equal(again[key], wanted[key]) for key in ("image", "label"))


@pytest.mark.parametrize("rows", [np.s_[65:], np.s_[:70]], ids=["top", "bottom"])
def test_a_retina_that_touches_the_frame_everywhere_is_validated_as_it_is(rows, tmp_path):
    manifest, phantom = scan_set(tmp_path / "scans"), healthy_scan()
    pixels, mask = phantom.scan.pixels[:, rows], phantom.mask[:, rows]
    assert mask[:, [0, -1]].any(axis=1).all()
    for name, array in (("scan1", pixels), ("label1", mask)):
        write_scan_mask(array, Scan(pixels, SPACING), manifest.parent / name)
    train("oct_srdi", dataset_dir=str(manifest), output_dir=tmp_path / "run", patch_shapes=[[1, 64, 96]])
    assert len(rows_of(tmp_path / "run/history.csv")) == 1 and (tmp_path / "run/model.pt").exists()
