"""Each reader, on files that the tests' writers make."""

from collections.abc import Iterator
from functools import partial

from PIL import Image
from skimage.data import retina

from benchmarks.inputs import new_folder
from benchmarks.timing import Row, seconds, shown
from custom_components.srdi.phantom import make_phantom
from custom_components.transforms.fundus import WORKING_SIDE
from tests.io import made


def readers() -> Iterator[Row]:
    stack = make_phantom().scan.pixels
    positions = [(0, 0, 0.12 * index) for index in range(len(stack))]
    writers = {
        "scan.dcm": lambda path: made.tomography(path, stack, positions),
        "scan.nii.gz": lambda path: made.nifti(path, stack.T, (0.0114, 0.00387, 0.12)),
        "scan.mhd": lambda path: made.meta_image(path, stack),
        "scan.tif": lambda path: made.tiff(path, stack),
        "scan.vol": lambda path: made.vol(path, stack),
        "scan.e2e": lambda path: made.e2e(path, {"R": stack}),
        "scan.fda": lambda path: made.topcon(path, stack),
        "folder of PNG": lambda path: made.folder_of(path, stack),
    }
    for name, write in writers.items():
        write(path := new_folder() / name)
        yield Row(f"reading 49 × 496 × 512, {name}", shown(seconds(partial(made.scan_of, path))))
    picture = Image.fromarray(retina()).resize((4256, 2832))
    for suffix in ("jpg", "png", "tif", "bmp"):
        picture.save(path := new_folder() / f"photograph.{suffix}")
        read = partial(made.photograph_of, path, min_side=WORKING_SIDE)
        yield Row(f"reading 12 megapixels, {suffix}", shown(seconds(read)))
