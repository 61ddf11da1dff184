from pathlib import Path
from threading import Event, Thread

import numpy as np
import pytest
from dicoms import write_study_image
from peers import wait_for

from mammo_infer.service.dimse import sender
from mammo_infer.service.dimse.peers import Destination, Tls
from mammo_infer.service.spool import Spool


@pytest.fixture
def spool(pacs, tmp_path):
    spool = Spool(tmp_path / "spool")
    spool.claim()
    for number, sop_class in enumerate(pacs.CLASSES):
        write_study_image(spool.outbox / f"{number}.dcm", np.eye(2, dtype=np.uint8), SOPClassUID=sop_class)
    return spool


@pytest.fixture
def start(spool, pacs, monkeypatch):
    monkeypatch.setattr(sender, "_LONGEST_PAUSE", 0.1)
    stopping, called = Event(), sender.Pacs("MAMMO", Destination.parse(pacs.address), Tls())
    thread = Thread(target=sender.Sender(called, spool, Event()).run, args=(stopping,))
    yield thread.start
    assert thread.is_alive()
    stopping.set()
    thread.join()


@pytest.mark.parametrize(
    ("status", "offers", "parked"),
    [
        *((status, 2, 1) for status in (0xA900, 0xC000, 0xCFFF, 0x0117, 0x0122, 0x0124, 0xA800)),
        *((status, 3, 0) for status in (0xA700, 0xA7FF, 0x0110, 0x0213)),
        *((status, 2, 0) for status in (0xB000, 0x0111)),
    ],
)
def test_a_status_parks_or_is_retried_or_delivers(spool, pacs, start, status, offers, parked):
    answers = iter([status])
    pacs.status = lambda _dataset: next(answers, 0)
    start()
    wait_for(lambda: not spool.files(spool.outbox))
    assert (len(pacs.offered), len(spool.files(spool.parked))) == (offers, parked)


@pytest.mark.parametrize("taken", [0, 1])
def test_a_class_that_is_not_taken_is_parked_until_it_is(spool, pacs, start, taken):
    pacs.start(pacs.CLASSES[:taken])
    start()
    wait_for(lambda: not spool.files(spool.outbox))
    assert (len(pacs.offered), len(spool.files(spool.parked))) == (taken, 2 - taken)
    pacs.start()
    wait_for(lambda: not list(spool.folder.rglob("*.dcm")))
    assert len(pacs.offered) == 2


def test_a_damaged_file_is_parked_and_a_pacs_that_is_down_parks_nothing(spool, pacs, start):
    (spool.outbox / "0-damaged.dcm").write_bytes(b"x")
    pacs.stop()
    start()
    wait_for(lambda: spool.noted("problem", None))
    assert len(spool.files(spool.outbox)) == 3
    pacs.start()
    wait_for(lambda: not spool.files(spool.outbox))
    assert [path.name for path in spool.files(spool.parked)] == ["0-damaged.dcm"]


def test_what_a_read_only_outbox_keeps_is_sent_once(spool, pacs, start, monkeypatch):
    tries, unlink = [], Path.unlink

    def refuse(path, **options):
        if path.parent == spool.outbox and len(tries) < 6:
            tries.append(path)
            raise PermissionError
        unlink(path, **options)

    monkeypatch.setattr(Path, "unlink", refuse)
    start()
    wait_for(lambda: not spool.files(spool.outbox))
    assert len(pacs.offered) == 2
