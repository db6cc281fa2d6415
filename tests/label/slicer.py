"""What 3D Slicer's MONAI Label plugin does at each button, through the client that it ships and through ITK."""

import uuid
from pathlib import Path

import numpy as np
import SimpleITK as sitk
from monailabel.client import MONAILabelClient


def load_volume(path):
    """Every volume has three axes, and right-handed ones: the slices of any other are reversed."""
    image = sitk.ReadImage(path)
    image = sitk.JoinSeries([image]) if image.GetDimension() == 2 else image
    return image[:, :, ::-1] if np.linalg.det(np.reshape(image.GetDirection(), (3, 3))) < 0 else image


class Slicer:
    """`segments` holds each segment's voxels on `volume`, by name and in the order of Slicer's list."""

    def __init__(self, server, folder):
        self.server, self.folder = server, folder
        self.client = MONAILabelClient(server.address, str(folder), "user-xyz")
        self.info = self.client.info()

    def next_sample(self, *, same_machine=True):
        sample = self.client.next_sample("first", {})
        path = Path(sample["path"]) if same_machine else self.folder / sample["name"]
        if not path.exists():
            path.write_bytes(self.server("GET", "/datastore/image", params={"image": sample["id"]}).content)
        self.show(sample["id"], path)
        models = self.info["models"]
        self.run(next(name for label in self.info["labels"] for name in models if label in models[name]["labels"]))
        return sample

    def show(self, image_id, path, *, opened_by_user=False):
        self.id, self.volume, self.opened_by_user = image_id, load_volume(path), opened_by_user
        self.segments = {name: np.zeros(self.volume.GetSize()[::-1], bool) for name in self.info["labels"]}

    def run(self, model="auto"):
        session = self.client.create_session(self._saved(self.volume))["session_id"] if self.opened_by_user else None
        params = self.info["models"][model]["config"] | {"result_extension": ".nrrd", "result_dtype": "uint8"}
        file, self.reply = self.client.infer(model, self.id, params, session_id=session)
        by_position = sitk.Resample(load_volume(file), self.volume, interpolator=sitk.sitkNearestNeighbor)
        names = self.reply["label_names"]
        for value, name in enumerate(sorted(names, key=names.get), 1):
            self.segments[name] = sitk.GetArrayFromImage(by_position) == value

    def label(self):
        """The exported label map's file, and the list of segments that goes with it."""
        listed = [{"name": name, "idx": index} for index, name in enumerate(self.segments, 1) if name != "background"]
        values = np.zeros(self.volume.GetSize()[::-1], np.int16)
        for value, segment in enumerate(listed, 1):
            values[self.segments[segment["name"]]] = value
        label = sitk.GetImageFromArray(values)
        label.CopyInformation(self.volume)
        return self._saved(label), listed

    def submit(self):
        if self.opened_by_user:
            self.client.upload_image(self._saved(self.volume), self.id)
        file, listed = self.label()
        self.client.save_label(self.id, file, params={"label_info": listed})
        self.info = self.client.info()

    def train(self, model, **changed):
        self.client.train_start(model, self.info["trainers"][model]["config"] | changed)

    def _saved(self, image):
        path = self.folder / f"{uuid.uuid4().hex}.nii.gz"
        sitk.WriteImage(image, path)
        return str(path)
