import os

import pytest
from peers import Node, Orthanc, ScriptedPacs, program


@pytest.fixture(scope="session")
def tools():
    if missing := [name for name in ("Orthanc", "storescu", "dciodvfy", "openssl") if not program(name)]:
        (pytest.fail if os.environ.get("MAMMO_REQUIRE_PEERS") else pytest.skip)(f"not installed: {', '.join(missing)}")


@pytest.fixture
def orthanc(tools, tmp_path):
    server = Orthanc(tmp_path / "orthanc")
    server.start()
    yield server
    server.stop()


@pytest.fixture
def pacs():
    server = ScriptedPacs()
    server.start()
    yield server
    server.stop()


@pytest.fixture
def node(command, tmp_path):
    node = Node(command("mammo-node"), tmp_path / "spool")
    yield node
    node.kill()
    assert "Traceback" not in node.log()
    assert "secret" not in node.log().lower()
