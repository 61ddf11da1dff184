from unittest.mock import Mock

import pytest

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
