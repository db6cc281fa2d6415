import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from monai.data import Dataset
from monai.transforms import Compose
from PIL import Image

from custom_components.errors import UserError
from custom_components.io.records import Case
from custom_components.training.data import labelled_data, split_cases
from custom_components.training.minibatches import Minibatches
from tests.training_sets import photograph_set


def test_a_patient_is_never_on_both_sides_and_is_another_person_in_another_set():
    cases = [Case(f"a{i}", Path(f"a{i}"), source="a/manifest.csv", patient=p) for i, p in enumerate("pqrspqrs")]
    cases += [Case(f"b{i}", Path(f"b{i}"), source="b/manifest.csv", patient=p) for i, p in enumerate("st")]
    assert [item["case"].name for item in split_cases(cases, 0.25).validation] == ["a3", "a7", "b1"]


def test_one_picture_under_two_names_stays_on_one_side(tmp_path):
    folder = photograph_set(tmp_path / "set")
    for part in ("images", "labels"):
        shutil.copy(folder / part / "0.png", folder / part / "9.png")
    split = labelled_data(sources=folder, modality="fundus", validation_fraction=0.1)
    assert [item["case"].path.name for item in split.validation] == ["3.png"]


def test_without_patients_the_last_cases_of_each_source_are_held_out():
    cases = [Case(f"{s}{i}", Path(f"{s}{i}"), source=s) for s in "ab" for i in range(10)]
    assert [item["case"].name for item in split_cases(cases, 0.2).validation] == ["a8", "a9", "b8", "b9"]


def test_a_decathlon_lists_own_validation_is_kept(tmp_path):
    entries = [{"image": f"images/{i}.png", "label": f"labels/{i}.png"} for i in range(4)]
    (photograph_set(tmp_path) / "list.json").write_text(
        json.dumps({"training": entries[2:], "validation": entries[:2]})
    )
    split = labelled_data(sources=tmp_path / "list.json", modality="fundus", validation_fraction=0.1)
    assert [item["case"].path.name for item in split.validation] == ["0.png", "1.png"]


def test_a_video_beside_the_set_is_no_case_of_it(tmp_path):
    (photograph_set(tmp_path) / "clip.avi").write_bytes(b"RIFF")
    split = labelled_data(sources=tmp_path, modality="fundus", validation_fraction=0.1)
    assert len(split.train + split.validation) == 4


def test_faulty_labels_are_named_together(tmp_path):
    photograph_set(tmp_path)
    Image.fromarray(np.ones((210, 140), np.uint8)).save(tmp_path / "labels/1.png")
    Image.fromarray(np.full((140, 210), 7, np.uint8)).save(tmp_path / "labels/3.png")
    with pytest.raises(UserError, match=r"2 of 4 .*1\.png.*3\.png"):
        labelled_data(sources=tmp_path, modality="fundus", validation_fraction=0.1)


@pytest.mark.parametrize(("kinds", "expected"), [((False, True), 2), ((False,), 20), ((True,), 0)])
def test_a_batch_begins_with_its_labelled_samples(kinds, expected):
    items = [{"image": "x", "pseudo": pseudo} for pseudo in kinds]
    to_flag = Compose([lambda item: dict.fromkeys(("image", "label"), torch.tensor(item["pseudo"]))])
    batches = Minibatches(dataset=Dataset(items), augmentation=to_flag, batch_size=20, labelled=2)
    assert batches[5]["image"].tolist() == [False] * expected + [True] * (20 - expected)
    assert batches.labelled == expected


def test_only_a_share_of_the_labelled_samples_is_augmented_gently():
    def marking(value):
        return Compose([lambda item: {"image": torch.tensor(value), "label": torch.tensor(item["pseudo"])}])

    dataset = Dataset([{"image": "x", "pseudo": pseudo} for pseudo in (False, True)])
    batches = Minibatches(
        dataset=dataset, augmentation=marking(0.0), gentle=marking(1.0), gentle_share=0.6, batch_size=20, labelled=10
    )
    gentle = torch.stack([batches[step]["image"] for step in range(50)])
    assert gentle[:, :10].mean() == pytest.approx(0.6, abs=0.06) and not gentle[:, 10:].any()
