"""The shipped weights on a real photograph and on a synthetic OCT scan with a hole."""

from pathlib import Path

from custom_components.io.files import holds_results
from custom_components.workflows.bundles import run_bundle

_SHAPE = (49, 496, 512)


def run_demo(output_dir: Path) -> None:
    """Write the two inputs and their results below `output_dir`. Each run says where its results are."""
    import skimage.data
    from PIL import Image

    from custom_components.srdi.phantom import make_phantom
    from custom_components.storage.owned_folder import OwnedFolder

    photograph, volume = output_dir / "inputs" / "retina.png", output_dir / "inputs" / "phantom.tif"
    scan = make_phantom(shape=_SHAPE).scan
    with OwnedFolder(output_dir / "inputs", "demo").locked() as inputs:
        inputs.claim([photograph.name, volume.name], from_first_release=holds_results(output_dir / "fundus"))
        with inputs.writing() as staging:
            Image.fromarray(skimage.data.retina()).save(staging / photograph.name, compress_level=1)
            first, *others = map(Image.fromarray, scan.pixels)
            first.save(staging / volume.name, save_all=True, append_images=others)

    print("A fundus photograph (scikit-image's, CC0):")
    run_bundle("fundus_student", "inference", dataset_dir=photograph, output_dir=output_dir / "fundus", eye="left")
    print("A synthetic OCT scan with a macular hole:")
    stated = {"spacing_um": scan.spacing, "eye": scan.eye, "order": scan.order}
    run_bundle("oct_defn", "inference", dataset_dir=volume, output_dir=output_dir / "oct", **stated)
