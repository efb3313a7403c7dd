"""A store is served to the users of this machine who could read its file."""

import os
import socket
import sys
import tempfile
from pathlib import Path

import httpx
import pytest
from logs import imported, recorded
from serving import serving

from clew.web import local_users

STRANGER = 54321


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux says whose a connection is")
def test_a_connection_is_traced_to_its_user():
    with socket.create_server(("127.0.0.1", 0)) as server, socket.create_connection(server.getsockname()) as client:
        assert local_users.user_at(client.getsockname(), server.getsockname()) == os.geteuid()
        assert local_users.user_at(("192.0.2.1", 5000), server.getsockname()) is None


def test_another_user_is_served_only_what_they_could_read(tmp_path, monkeypatch):
    monkeypatch.setattr(local_users, "user_at", lambda *_: STRANGER)
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        path = Path(folder, "a.db")
        path.write_bytes(imported(tmp_path, recorded()).path.read_bytes())
        statuses = []
        with serving(path) as url:
            for of_folder, of_file in [(0o755, 0o644), (0o755, 0o600), (0o700, 0o644)]:
                path.parent.chmod(of_folder)
                path.chmod(of_file)
                statuses.append(httpx.get(f"{url}ws/v1/cluster/info", trust_env=False).status_code)
    assert statuses == [200, 403, 403]
