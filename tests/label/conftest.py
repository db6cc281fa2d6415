"""A real MONAI Label server on 127.0.0.1."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest
import requests

from custom_components.storage.digests import file_digest
from tests.training_sets import shipped


@contextmanager
def _serving(study):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"http://127.0.0.1:{(port := free.getsockname()[1])}"
    weights = [shipped(name) for name in ("oct_defn", "fundus_teacher", "fundus_student")]
    digests = list(map(file_digest, weights))
    command = [sys.executable, "-m", "custom_components.cli", "label", study, "--port", str(port)]
    session = requests.Session()
    session.trust_env = False

    def call(method, path, status=200, **options):
        reply = session.request(method, address + path, timeout=300, **options)
        assert reply.status_code == status, reply.text
        return reply

    call.address = address
    log = study.with_name("server.log")
    (temporary := study.with_name("server-tmp")).mkdir(exist_ok=True)
    env = os.environ | {"MONAI_LABEL_SESSION_PATH": str(temporary / "sessions"), "TMPDIR": str(temporary)}
    with (
        log.open("w") as file,
        subprocess.Popen(command, cwd=study.parent, env=env, stdout=file, stderr=file) as process,
    ):
        try:
            while f"running on {address}" not in log.read_text():
                assert process.poll() is None, log.read_text()
                time.sleep(0.2)
            yield call
        finally:
            process.kill()
    assert list(map(file_digest, weights)) == digests


@pytest.fixture(scope="session")
def serving():
    """Serves a study for the length of a `with` block, and gives a function that sends a request."""
    return _serving


@pytest.fixture(scope="module")
def server(study):
    with _serving(study) as call:
        yield call
