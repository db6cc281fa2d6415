"""The shipped weights on a real photograph and on a synthetic OCT scan with a hole."""

from pathlib import Path

from custom_components.workflows.bundles import run_bundle

_SHAPE = (49, 496, 512)


def run_demo(output_dir: Path) -> None:
    """Write the two inputs and their results below `output_dir`. Each run says where its results are."""
    import skimage.data
    from PIL import Image

    from custom_components.io.files import atomic_path
    from custom_components.srdi.phantom import make_phantom

    photograph, volume = output_dir / "inputs" / "retina.png", output_dir / "inputs" / "phantom.tif"
    print("A fundus photograph (scikit-image's, CC0):")
    with atomic_path(photograph) as path:
        Image.fromarray(skimage.data.retina()).save(path, compress_level=1)
    run_bundle("fundus_student", "inference", dataset_dir=photograph, output_dir=output_dir / "fundus", eye="left")

    print("A synthetic OCT scan with a macular hole:")
    scan = make_phantom(shape=_SHAPE).scan
    first, *others = map(Image.fromarray, scan.pixels)
    with atomic_path(volume) as path:
        first.save(path, save_all=True, append_images=others)
    stated = {"spacing_um": scan.spacing, "eye": scan.eye, "order": scan.order}
    run_bundle("oct_defn", "inference", dataset_dir=volume, output_dir=output_dir / "oct", **stated)
