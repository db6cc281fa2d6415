import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
CARRIED = {"custom_components": "custom_components", "bundles": "custom_components/bundles"}


def test_the_wheel_carries_every_module_template_config_and_weight(tmp_path):
    source = tmp_path / "source"
    for folder in CARRIED:
        shutil.copytree(ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__", ".*"))
    expected = {
        f"{inside}/{path.relative_to(source / folder).as_posix()}"
        for folder, inside in CARRIED.items()
        for path in (source / folder).rglob("*")
        if path.is_file()
    }
    for name in ("setup.cfg", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    build = "from setuptools.build_meta import build_wheel; build_wheel('..')"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)

    wheel = zipfile.ZipFile(next(tmp_path.glob("*.whl")))
    assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected
    wheel.extractall(tmp_path / "site")
    found = subprocess.check_output([sys.executable, "-m", "custom_components.cli", "path"], cwd=tmp_path / "site")
    assert Path(found.decode().strip()).samefile(tmp_path / "site" / CARRIED["bundles"])
