"""Starts MONAI Label's server with this app, on this machine alone."""

import json
import os
import socket
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

from custom_components.errors import UserError
from custom_components.io.files import DICOM, PICTURES, STATE_FOLDER, VOLUMES
from custom_components.storage.owned_folder import OwnedFolder

HOST = "127.0.0.1"
_APP, _APP_IN_FIRST_RELEASE = "custom_components.monai_label.app", "custom_components.label.app"
_MAIN = "from {} import RetinaApp  # noqa: F401\n"


def serve(study: Path, output_dir: Path | None = None, *, port: int = 8000, spacing_um: str | None = None) -> None:
    """Serve the images directly in `study` until interrupted.

    Args:
        output_dir: MONAI Label's app folder, which holds the fine-tuned weights and the logs.
    """
    from custom_components.batch.stated import read_spacing

    read_spacing(spacing_um)
    if not study.is_dir():
        raise UserError(f"{study}: there is no such folder; give the folder that holds the images.")
    if not find_spec("monailabel"):
        raise UserError("MONAI Label needs its own environment; in a checkout, run `make label STUDY=FOLDER`.")
    _check_port(port)
    study = study.resolve()
    app_dir = output_dir or study.with_name(f"{study.name}-models")
    _write_main(app_dir)

    endings = sorted(PICTURES | VOLUMES | DICOM)
    patterns = [f"*{ending}" for ending in (*endings, *map(str.upper, endings))]
    os.environ.setdefault("MONAI_LABEL_DATASTORE_FILE_EXT", json.dumps(patterns))
    _allow_only(f"http://{HOST}:{port}")
    from monailabel.main import Main

    main = Main()
    arguments = ["start_server", f"--app={app_dir}", f"--studies={study}", f"--host={HOST}", f"--port={port}"]
    main.action_start_server(main.args_parser().parse_args([*arguments, "--conf", "spacing_um", spacing_um or ""]))


def _allow_only(origin: str) -> None:
    """There is no login, and by default any page open in the user's browser could read the images."""
    from monailabel.config import settings

    settings.MONAI_LABEL_CORS_ORIGINS = [origin]
    import_module("monailabel.app")
    settings.MONAI_LABEL_CORS_ORIGINS = []  # MONAI Label crashes when it hands any other value to its subprocesses


def _check_port(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except (OSError, OverflowError):
        raise UserError(f"Port {port} is in use or not allowed; choose another with --port.") from None


def _write_main(app_dir: Path) -> None:
    """MONAI Label loads the app from main.py. One that the user has edited is left as it is."""
    main = app_dir / "main.py"
    text = main.read_text(errors="replace") if main.is_file() else ""
    if _APP in text:
        return
    if _APP_IN_FIRST_RELEASE in text:
        if text != _MAIN.format(_APP_IN_FIRST_RELEASE):
            raise UserError(f"{main}: it was edited, so it is left to you to change {_APP_IN_FIRST_RELEASE} to {_APP}.")
    # MONAI Label writes here too, so a new folder must hold nothing of the user's.
    elif app_dir.exists() and (not app_dir.is_dir() or {path.name for path in app_dir.iterdir()} - {STATE_FOLDER}):
        raise UserError(f"{app_dir}: it holds other files; choose a new folder with -o.")
    with OwnedFolder(app_dir, "label").locked() as folder, folder.writing() as staging:
        (staging / main.name).write_text(_MAIN.format(_APP))
