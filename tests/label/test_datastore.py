from pathlib import Path

import pytest
from PIL import Image


def test_an_image_is_handed_out_where_links_are_not_allowed(tmp_path, monkeypatch):
    pytest.importorskip("monailabel")
    from monailabel.config import settings

    from custom_components.monai_label.datastore import StudyStore

    def refuse(*_):
        raise OSError("A required privilege is not held by the client")

    Image.new("RGB", (30, 20), "orange").save(tmp_path / "eye.png")
    monkeypatch.setattr(settings, "MONAI_LABEL_DATASTORE_AUTO_RELOAD", False)
    monkeypatch.setattr(Path, "symlink_to", refuse)
    store = StudyStore(str(tmp_path))
    store.hand_out("eye")
    handed = Path(store.get_image_info("eye")["path"])
    assert handed.parent != tmp_path and handed.read_bytes() == (tmp_path / "eye.png").read_bytes()
