"""What a MONAI user puts into the configs takes effect."""

import json
import logging
import math
import re

import nibabel
import numpy as np
import pytest
import skimage.data
import torch
from monai.bundle import ConfigParser
from monai.losses import DiceCELoss, DiceFocalLoss, DiceLoss, GeneralizedDiceFocalLoss
from monai.transforms import MapTransform
from PIL import Image

from custom_components.errors import UserError
from custom_components.labels import IGNORE, NOT_EDEMA, UNDIVIDED
from custom_components.losses import on_known_voxels
from custom_components.storage.digests import file_digest
from custom_components.training.history import EpochMetrics
from custom_components.workflows.bundles import BUNDLES, bundles_folder
from tests.batch.painted import save
from tests.training_sets import (
    healthy_scan,
    photograph_set,
    rows_of,
    run_job,
    same_weights,
    scan_set,
    shipped,
    state,
    train,
)

PAIR = ["image", "label"]
SMALL_UNET = {"_target_": "UNet", "spatial_dims": 2, "channels": [4, 8], "strides": [2]}
SEGRESNET = {"_target_": "SegResNet", "spatial_dims": 2, "blocks_down": [1, 1], "blocks_up": [1]}
HALVING = {"_target_": "torch.optim.lr_scheduler.StepLR", "optimizer": "@optimizer", "step_size": 1, "gamma": 0.5}
MONAIS_LOSSES = (DiceLoss, DiceCELoss, DiceFocalLoss, GeneralizedDiceFocalLoss)
SWAPS = {
    "transform": {"+train#random_transforms": [{"_target_": "RandFlipd", "keys": PAIR, "prob": 1, "spatial_axis": -1}]},
    "loss": {"loss": {"_target_": "DiceCELoss", "to_onehot_y": True, "softmax": True}},
    "optimiser": {"optimizer": {"_target_": "Novograd", "params": "$@network.parameters()", "lr": "@learning_rate"}},
    "scheduler": {"lr_scheduler": HALVING},
    "added scheduler": {"+train#handlers": [{"_target_": "LrScheduleHandler", "lr_scheduler": HALVING}]},
    "handler": {
        f"+{stage}#handlers": [{"_target_": "StatsHandler", "name": "stock"}] for stage in ("train", "validate")
    },
    "network": {},
}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return {"oct": scan_set(tmp_path_factory.mktemp("oct")), "fundus": photograph_set(tmp_path_factory.mktemp("eyes"))}


@pytest.fixture(scope="module")
def trained(data, tmp_path_factory):
    """Trains a small network under an overlay, and returns the run's folder."""

    def run(bundle, overlay, folder=None, *, kind=SMALL_UNET, **options):
        folder, is_oct = folder or tmp_path_factory.mktemp("run"), bundle.startswith("oct")
        network = kind | {"in_channels": 1 if is_oct else 3, "out_channels": 4 if is_oct else 3}
        if is_oct:
            network = {"_target_": "custom_components.networks.PerBScan", "network": network, "multiple": 2}
            options["patch_shapes"] = [[1, 96, 128]]
        (folder / "network.json").write_text(json.dumps({"network_def": network}))
        (folder / "overlay.json").write_text(json.dumps(overlay))
        options = {"epochs": 2, "learning_rate": 0.01, "dataset_dir": data[bundle.split("_")[0]]} | options
        train(bundle, folder / "network.json", folder / "overlay.json", output_dir=folder, **options)
        return folder

    return run


@pytest.fixture(scope="module")
def plain(trained):
    return {bundle: state(trained(bundle, {}) / "checkpoint.pt") for bundle in BUNDLES}


@pytest.mark.parametrize("part", SWAPS)
@pytest.mark.parametrize("bundle", BUNDLES)
def test_a_stock_part_takes_effect(bundle, part, trained, plain, caplog):
    before = plain[bundle]
    logging.getLogger("stock").addHandler(caplog.handler)
    after = state(trained(bundle, SWAPS[part], kind=SEGRESNET if part == "network" else SMALL_UNET) / "checkpoint.pt")
    rates = [row["lr"] for row in after["history"]]
    assert same_weights(after["network"], before["network"]) == (part == "handler")
    if part == "handler":
        assert "Epoch: 2/2, Iter: 2/2 -- loss: " in caplog.text and "Metrics -- score: " in caplog.text
        assert f"score best value: {after['history'][-1]['score']} at epoch: 2" in caplog.text
    if part == "network":
        assert any("convInit" in key for key in after["network"]) and "score" in after["history"][-1]
    if part == "optimiser":
        assert "grad_averaging" in after["optimizer"]["param_groups"][0]
    if part == "loss":
        assert "weight_dice" not in after["history"][0] and after["history"][0]["loss"] != before["history"][0]["loss"]
    if part.endswith("scheduler"):  # by step and by epoch
        assert rates == pytest.approx([0.005, 0.00125] if part == "scheduler" else [0.01, 0.005])


def scheduler(name, **arguments):
    return {"_target_": f"torch.optim.lr_scheduler.{name}", "optimizer": "@optimizer", **arguments}


PLATEAU = scheduler("ReduceLROnPlateau", patience=0, threshold=0.99, factor=0.5)
WARM_THEN_HALVING = scheduler(
    "SequentialLR", schedulers=[scheduler("ConstantLR", factor=0.1, total_iters=1), HALVING], milestones=[1]
)
ON_THE_SCORE = {"_target_": "LrScheduleHandler", "step_transform": "$lambda engine: engine.state.metrics['score'] + 1"}
SCHEDULES = {
    "by the loss": {
        "lr_scheduler": PLATEAU,
        "train#schedule#handler#epoch_level": True,
        "train#schedule#handler#step_transform": "$lambda engine: engine.state.metrics['loss']",
    },
    "on the evaluator": {"val_interval": 1, "+validate#handlers": [ON_THE_SCORE | {"lr_scheduler": PLATEAU}]},
    "in sequence": {"+train#handlers": [{"_target_": "LrScheduleHandler", "lr_scheduler": WARM_THEN_HALVING}]},
}


@pytest.mark.parametrize(
    ("name", "rates"),
    [("by the loss", [10, 10, 5]), ("on the evaluator", [10, 10, 5]), ("in sequence", [1, 10, 5])],
)
def test_a_stock_schedule_gives_its_own_rates(name, rates, trained):
    history = state(trained("fundus_teacher", SCHEDULES[name], epochs=3) / "checkpoint.pt")["history"]
    assert [1000 * row["lr"] for row in history] == pytest.approx(rates)


@pytest.mark.parametrize("part", ["scheduler", "added scheduler", "on the evaluator", "dropout", "loader"])
def test_a_stock_part_resumes_exactly(part, trained, plain, tmp_path, monkeypatch):
    torch.save(plain["fundus_teacher"]["network"], start := tmp_path / "start.pt")
    loader = {"_target_": "CheckpointLoader", "load_path": str(start), "load_dict": {"model": "@network"}}
    others = {"dropout": {"network_def#dropout": 0.5}, "loader": {"+train#handlers": [loader]}}
    overlay = (SWAPS | SCHEDULES | others)[part]

    def die(self, trainer, finish_step=EpochMetrics.finish_step):
        if trainer.state.iteration == 4:
            raise KeyboardInterrupt
        finish_step(self, trainer)

    whole = state(trained("fundus_teacher", overlay, epochs=3) / "checkpoint.pt")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(EpochMetrics, "finish_step", die)
        trained("fundus_teacher", overlay, tmp_path, epochs=3)
    killed = state(trained("fundus_teacher", overlay, tmp_path, epochs=3) / "checkpoint.pt")
    assert killed["history"] == whole["history"] and same_weights(killed["network"], whole["network"])


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"train#clipping#max_norm": 0.1}, "the training step"),
        ({"optimizer#params": "$[{'params': @network.parameters(), 'lr': 0.5}]"}, "the optimizer"),
        ({"+initialize": ["$next(@network.parameters()).requires_grad_(False)"]}, "the network"),
        ({"epochs": 2}, "the schedule"),  # past its T_max, the old one would rise again
    ],
)
def test_a_changed_stock_part_does_not_resume(change, named, trained, tmp_path):
    cosine = {"lr_scheduler": scheduler("CosineAnnealingLR", T_max="@train#steps")}
    trained("fundus_teacher", cosine, tmp_path, epochs=1)
    with pytest.raises(UserError, match=f"differs in {named}"):
        trained("fundus_teacher", cosine | change, tmp_path, epochs=change.get("epochs", 1))


CROP = {"_target_": "RandCropByPosNegLabeld", "keys": PAIR, "label_key": "label", "spatial_size": 64}
CROP |= {"allow_smaller": True}
STOCK_TRANSFORMS = [
    {"_target_": "RandFlipd", "keys": PAIR, "prob": 1, "spatial_axis": -2},
    {"_target_": "RandRotate90d", "keys": PAIR, "prob": 0.5, "spatial_axes": [-2, -1]},
    {"_target_": "RandAffined", "keys": PAIR, "prob": 1, "translate_range": 3, "mode": ["bilinear", "nearest"]},
    {"_target_": "RandZoomd", "keys": PAIR, "prob": 1, "min_zoom": 1.1, "max_zoom": 1.2},
    CROP,
    {"_target_": "RandGaussianNoised", "keys": "image", "prob": 1},
    {"_target_": "RandShiftIntensityd", "keys": "image", "prob": 1, "offsets": [0.1, 0.2]},
    {"_target_": "RandAdjustContrastd", "keys": "image", "prob": 1},
    {"_target_": "RandGaussianSmoothd", "keys": "image", "prob": 1},
]


@pytest.mark.parametrize("bundle", ["oct_defn", "fundus_student"])
def test_a_stock_transform_works_at_any_place(bundle, data):
    def minibatch(place=None, stock=None):
        parser = ConfigParser(ConfigParser.load_config_file(bundles_folder() / bundle / "configs/train.json"))
        parser.update({"dataset_dir": data[bundle.split("_")[0]], "batch_size": 4, "train#minibatches#gentle": None})
        if stock:
            parser["train#random_transforms"].insert(place, stock)
        ours = parser.get_parsed_content("train#augmentation").transforms
        assert all(isinstance(transform, MapTransform) for transform in ours)
        return len(ours) - 2, parser.get_parsed_content("train#minibatches")[0]

    count, usual = minibatch()
    with pytest.raises(UserError, match="set num_samples to 1"):
        minibatch(0, CROP | {"num_samples": 2})
    for place in range(count + 1):
        for stock in STOCK_TRANSFORMS:
            changed = minibatch(place, stock)[1]
            assert changed["image"].isfinite().all() and not torch.equal(changed["image"], usual["image"])
            assert set(changed["label"].unique().tolist()) <= {0, 1, 2, 3, NOT_EDEMA, UNDIVIDED, IGNORE}


@pytest.mark.parametrize(
    "loss",
    [
        *(kind(to_onehot_y=converts, softmax=True) for kind in MONAIS_LOSSES for converts in (True, False)),
        torch.nn.CrossEntropyLoss(),
        torch.nn.BCEWithLogitsLoss(),
    ],
)
def test_a_stock_loss_sees_only_the_known_voxels(loss):
    logits, label = torch.randn(1, 4, 2, 5, 6, requires_grad=True), torch.randint(4, (1, 1, 2, 5, 6), dtype=torch.uint8)
    expected = on_known_voxels(loss)(logits[..., :3], label[..., :3])
    label[..., 3:] = torch.tensor([IGNORE, UNDIVIDED, NOT_EDEMA])
    found = on_known_voxels(loss)(logits, label)
    found.backward()
    assert found.item() == pytest.approx(expected.item(), rel=1e-5) and not logits.grad[..., 3:].any()
    assert on_known_voxels(loss)(logits[..., 3:], label[..., 3:]) == 0


@pytest.mark.parametrize(
    ("overlay", "message"),
    [
        ({"optimiser": {}}, "optimiser; did you mean optimizer"),
        ({"+train#random_transform": []}, "did you mean train#random_transforms"),
        ({"optimizer#weight_decai": 0}, "did you mean optimizer#weight_decay"),
    ],
)
def test_a_misspelt_id_in_an_overlay_is_refused(overlay, message, trained):
    with pytest.raises(UserError, match=message):
        trained("fundus_teacher", overlay)


@pytest.mark.parametrize("bundle", ["fundus_student", "oct_defn"])
def test_saveimaged_writes_the_mask_upright_under_the_inputs_name(bundle, tmp_path):
    if bundle == "oct_defn":
        given, ending, read = tmp_path / "eye7.nii.gz", ".nii.gz", lambda path: nibabel.load(path).get_fdata()
        voxels, affine = healthy_scan().scan.pixels.transpose(1, 0, 2), np.diag([0.007, 0.09, 0.014, 1])
        nibabel.save(nibabel.Nifti1Image(voxels, affine), given)
    else:
        given, ending, read = save(tmp_path / "eye7.jpg", skimage.data.retina()[90:-90:3, ::3]), ".png", Image.open
    saver = {"_target_": "SaveImaged", "keys": "pred", "output_dir": str(tmp_path / "saved"), "output_ext": ending}
    (tmp_path / "save.json").write_text(json.dumps({"+postprocessing#transforms": [saver | {"output_dtype": "uint8"}]}))
    run_job(bundle, "inference", "inference.json", tmp_path / "save.json", dataset_dir=given, output_dir=tmp_path / "o")
    ours = np.asarray(read(tmp_path / "o" / rows_of(tmp_path / "o/results.csv")[0]["mask"]))
    assert ours.any() and np.array_equal(read(tmp_path / "saved/eye7" / f"eye7_trans{ending}"), ours)


def inferred(bundle, overlay, folder):
    """The row of one input."""
    pixels = healthy_scan().scan.pixels[0] if bundle == "oct_defn" else skimage.data.retina()[90:-90:3, ::3]
    given = save(folder / "eye.png", pixels)
    (folder / "mine.json").write_text(json.dumps(overlay))
    options = {"dataset_dir": given, "output_dir": folder / "out", "report": False}
    run_job(bundle, "inference", "inference.json", folder / "mine.json", **options)
    return rows_of(folder / "out/results.csv")[0]


def test_what_is_appended_to_postprocessing_is_measured(tmp_path):
    all_cup = {"_target_": "MapLabelValued", "keys": "pred", "orig_labels": [1], "target_labels": [2]}
    assert float(inferred("fundus_student", {"+postprocessing#transforms": [all_cup]}, tmp_path)["vcdr"]) == 1


@pytest.mark.parametrize("stock", [{"_target_": "EnsureTyped", "dtype": "float32"}, {"_target_": "ScaleIntensityd"}])
@pytest.mark.parametrize("bundle", ["fundus_student", "oct_defn"])
def test_a_loaded_image_may_become_floats_on_either_scale(bundle, stock, tmp_path):
    config = ConfigParser.load_config_file(bundles_folder() / bundle / "configs/inference.json")
    load, *rest = config["preprocessing"]["transforms"]
    overlay = {"preprocessing#transforms": [load, stock | {"keys": "image"}, *rest]}
    usual, found = (float(inferred(bundle, each, tmp_path)["uncertainty"]) for each in ({}, overlay))
    assert found == pytest.approx(usual, abs=0.01)


def test_weights_from_a_checkpointloader_make_a_new_result_that_names_them(tmp_path):
    before = inferred("oct_defn", {}, tmp_path)
    loader = {"_target_": "CheckpointLoader", "load_path": str(shipped("oct_srdi")), "load_dict": {"model": "@network"}}
    after = inferred("oct_defn", {"evaluator#val_handlers": [loader]}, tmp_path)
    assert after["weights_sha256"] == file_digest(shipped("oct_srdi")) and after["uncertainty"] != before["uncertainty"]


def test_an_id_may_be_referred_to_by_a_relative_path(tmp_path):
    inferer = {"_target_": "custom_components.inferers.look_then_zoom.LookThenZoom", "views": "@##mirrors"}
    with pytest.raises(UserError, match="views is 7"):
        inferred("fundus_student", {"mirrors": 7, "inferer": inferer}, tmp_path)


def manual():
    return (bundles_folder().parent / "docs/training.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("number", range(3))
def test_the_manuals_overlays_train(number, trained):
    overlay = json.loads(re.findall(r"```json\n(.*?)```", manual(), re.DOTALL)[number])
    after = state(trained("fundus_teacher", overlay, gentle_share=0) / "checkpoint.pt")
    assert len(after["history"]) == 2 and math.isfinite(after["history"][-1]["loss"])


def test_the_manual_gives_the_real_defaults():
    rows = [line.replace("`", "").split("|")[1:6] for line in manual().splitlines() if line.startswith("| `--")]
    configs = [ConfigParser.load_config_file(bundles_folder() / bundle / "configs/train.json") for bundle in BUNDLES]
    stated = {name.strip("- "): [cell.strip() for cell in cells] for name, *cells in rows}
    del stated["steps_per_epoch"]  # a formula
    assert len(stated) > 10 and stated == {name: [str(config.get(name, "")) for config in configs] for name in stated}
