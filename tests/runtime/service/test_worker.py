from threading import Event, Timer
from unittest.mock import Mock

import pytest

from mammo_infer.service import worker
from mammo_infer.service.analyst import CrashError
from mammo_infer.service.handled import HandledImage
from mammo_infer.service.schedule import Schedule
from mammo_infer.service.spool import Spool


class PowerCut(BaseException):
    pass


@pytest.fixture
def spool(tmp_path, monkeypatch):
    monkeypatch.setattr(worker, "_SECONDS_TO_DELIVER_A_NOTICE", 0)
    spool = Spool(tmp_path / "spool")
    spool.claim()
    for content in (b"bad", b"good"):
        spool.enqueue(1000, content)
    return spool


def work(spool, failure, header_fails=False):
    """One run of the node, until its queue is empty. Each report is named for its image and its kind."""
    stopping = Event()

    def analyse(image, excuse):
        name = image.read_text()
        if name == "bad" and (header_fails or not excuse):
            raise failure
        return HandledImage("", ((f"{name}-{'excused' if excuse else 'analysed'}.dcm", b""),))

    arrived = Mock(wait=lambda _seconds: spool.files(spool.queue) or stopping.set())
    (deadline := Timer(30, stopping.set)).start()
    try:
        worker.Worker(spool, Mock(analyse=analyse), spool.reports, arrived, Event()).run(stopping)
    finally:
        deadline.cancel()


def reports(spool):
    return [path.stem for path in spool.files(spool.reports)]


def test_an_image_that_takes_the_computer_down_is_reported_and_holds_up_no_other(spool):
    for _ in range(5):
        with pytest.raises(PowerCut):
            work(spool, PowerCut)
    assert reports(spool) == ["bad-excused", "good-analysed"]

    [suspect], pauses = spool.files(spool.queue), []
    for boot in range(8):
        schedule = Schedule(spool, str(boot))
        assert schedule.next_of([suspect]) is None
        pauses.append(schedule.history(suspect).pause)
        schedule.begin(suspect)
    assert pauses == [60, 240, 960, 3840, 15360, 61440, 86400, 86400]


@pytest.mark.parametrize(("header_fails", "expected"), [(False, ["bad-excused"]), (True, [])])
def test_an_image_that_crashes_the_analyst_is_set_aside(spool, header_fails, expected):
    work(spool, CrashError, header_fails)
    assert reports(spool) == [*expected, "good-analysed"]
    assert [path.read_text() for path in spool.files(spool.set_aside)] == ["bad"]
