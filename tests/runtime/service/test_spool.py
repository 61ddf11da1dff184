import errno
from unittest.mock import Mock

import pytest

from mammo_infer.service import spool as module
from mammo_infer.service.spool import Spool


def test_the_limit_holds_and_the_spool_is_measured_only_near_it(tmp_path):
    spool = Spool(tmp_path / "spool")
    spool.claim()
    (spool.set_aside / "earlier.dcm").write_bytes(bytes(100))
    spool.size = Mock(wraps=spool.size)
    queued = [spool.enqueue(1000, bytes(100)) for _ in range(8)]
    spool.write(spool.reports / "report.dcm", bytes(100))
    assert spool.size.call_count == 1
    with pytest.raises(OSError, match="full"):
        spool.enqueue(1000, bytes(1))
    queued[0].unlink()
    assert spool.enqueue(1000, bytes(100)).stat().st_size == 100


@pytest.fixture
def spool(tmp_path):
    spool = Spool(tmp_path / "spool")
    spool.claim()
    return spool


def fill(monkeypatch, *folders):
    """Root ignores modes, so the writes themselves are made to fail."""
    write_whole, fault_of = module.write_whole, module.fault_of

    def write(path, drafts, *pieces):
        if {path.parent, drafts} & set(folders):
            raise OSError(errno.ENOSPC, "full")
        write_whole(path, drafts, *pieces)

    monkeypatch.setattr(module, "write_whole", write)
    monkeypatch.setattr(module, "fault_of", lambda folder: "full" if folder in folders else fault_of(folder))


def test_a_spare_stands_in_for_a_folder_until_it_can_be_written(spool, monkeypatch):
    fill(monkeypatch, spool.reports, spool.drafts)
    assert spool.enqueue(1000, b"image").read_bytes() == b"image"
    spool.write_into(spool.reports, "a.dcm", b"report")
    spool.tend()
    assert [path.read_bytes() for path in spool.files(spool.reports)] == [b"report"]
    assert (spool.state()["faults"], spool.size()) == ({"drafts": "full", "reports": "full"}, 11)
    monkeypatch.undo()
    spool.tend()
    assert (spool.files(spool.reports), spool.state()["faults"]) == ([spool.reports / "a.dcm"], {})


def test_what_cannot_be_stored_is_refused(spool, monkeypatch):
    fill(monkeypatch, spool.queue)
    with pytest.raises(OSError, match="full"):
        spool.enqueue(1000, b"image")
    assert spool.size() == 0


def test_a_folder_that_is_closed_to_its_owner_is_opened(spool):
    spool.outbox.chmod(0o500)
    spool.tend()
    assert spool.outbox.stat().st_mode & 0o777 == 0o700
