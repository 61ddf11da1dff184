import os
import resource
import signal
import socket
import ssl
import subprocess
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pydicom
import pytest
from dicoms import ENCODERS, write_study_image
from peers import free_port, wait_for
from pydicom import uid
from pynetdicom import AE, evt
from pynetdicom.sop_class import Verification

from mammo_infer.images.dicom.decode import TRANSFER_SYNTAXES

SCAN = {"Modality": "US", "SOPClassUID": uid.UltrasoundImageStorage}


def send(node, *paths, title="UNIT", tls=None):
    """Each file's status, in its own transfer syntax; or None if the node turned the caller away."""
    entity, datasets = AE(title), list(map(pydicom.dcmread, paths))
    entity.add_requested_context(Verification)
    for dataset in datasets:
        entity.add_requested_context(dataset.SOPClassUID, dataset.file_meta.TransferSyntaxUID)
    association = entity.associate("127.0.0.1", node.port, tls_args=tls and (tls, "127.0.0.1"))
    if not association.is_established:
        return None
    assert association.send_c_echo().Status == 0
    statuses = [association.send_c_store(dataset).Status for dataset in datasets]
    association.release()
    return statuses


def reported(node):
    """The words of each kept report, by its source's UID."""
    reports = map(pydicom.dcmread, node.files("reports", "*.report.dcm"))
    return {
        next(each.value for each in report.iterall() if each.keyword == "ReferencedSOPInstanceUID"): " ".join(
            each.value for each in report.iterall() if each.keyword == "TextValue"
        )
        for report in reports
    }


def uid_of(path):
    return pydicom.dcmread(path).SOPInstanceUID


@pytest.mark.filterwarnings("ignore:.*(VR UI|UID)")
def test_a_trial_keeps_a_report_for_every_breast_image_and_for_nothing_else(node, breast, scan, tmp_path):
    node.start()
    small = (breast[::2, ::2] >> 4).astype(np.uint8)
    syntaxes = [*uid.UncompressedTransferSyntaxes, uid.RLELossless, *ENCODERS]
    assert set(syntaxes) <= set(TRANSFER_SYNTAXES)
    wanted = [
        write_study_image(tmp_path / f"{each}.dcm", small, each) for each in syntaxes if each != uid.JPEGExtended12Bit
    ]
    wanted += [
        write_study_image(tmp_path / "scan.dcm", scan, BodyPartExamined="BREAST", **SCAN),
        write_study_image(
            tmp_path / "old.dcm",
            scan,
            BodyPartExamined="BREAST",
            Modality="US",
            SOPClassUID="1.2.840.10008.5.1.4.1.1.6",
        ),
        write_study_image(tmp_path / "path.dcm", small, SOPInstanceUID="../../escape", StudyInstanceUID="/tmp/x"),
        write_study_image(tmp_path / "raw.dcm", small, PresentationIntentType="FOR PROCESSING"),
    ]
    others = [
        write_study_image(tmp_path / "untagged.dcm", scan, **SCAN),
        write_study_image(tmp_path / "captured.dcm", scan, Modality="OT", SOPClassUID=uid.SecondaryCaptureImageStorage),
        write_study_image(tmp_path / "ct.dcm", small, Modality="CT", SOPClassUID=uid.CTImageStorage),
    ]
    assert set(send(node, *wanted, *others)) == {0}
    node.finish()
    reports, kept = reported(node), node.files("reports")
    assert set(reports) == set(map(uid_of, wanted))
    assert [words for words in reports.values() if "Not analysed" in words] == [reports[uid_of(wanted[-1])]]
    assert not list(tmp_path.rglob("*escape*"))
    assert not any(path.stat().st_mode & 0o077 for path in (node.spool, *node.spool.rglob("*")))

    # A repeat, and its own output routed back, add nothing.
    assert set(send(node, wanted[0], *kept[:8])) == {0}
    node.finish()
    assert node.files("reports") == kept
    assert f"Objects kept locally: {len(kept)}" in node.run("--status").stdout
    assert "another node" in node.run("--port", "0").stderr
    node.process.terminate()
    assert node.process.wait(30) == 0
    assert "NOT RUNNING" in node.run("--status").stdout


def test_a_full_spool_or_disk_is_refused_and_an_image_that_crashes_twice_is_set_aside(node, breast, tmp_path):
    small, large, huge = (write_study_image(tmp_path / f"{size}.dcm", np.tile(breast, (size, 1))) for size in (1, 3, 9))
    # A limit on a file's size fails a write as a full disk does.
    node.start("--spool-limit", 10, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4 * 10**6,) * 2))
    assert send(node, large, huge) == [0xA700, 0xA700]
    assert not list((node.spool / "drafts").iterdir())

    os.kill(node.analyst(), signal.SIGSTOP)
    assert send(node, small) == [0]
    for attempt in (1, 2):
        wait_for(lambda attempt=attempt: node.files("queue", f"*.{attempt}.dcm"))
        os.kill(node.analyst(), signal.SIGKILL)
    node.finish()
    assert len(node.files("set-aside")) == 1
    assert "Not analysed: the image stopped the analysis twice" in reported(node)[uid_of(small)]
    assert node.run("--status").returncode == 1
    node.files("set-aside")[0].rename(node.spool / "queue/1.2.840.dcm")
    node.finish()
    assert (len(node.files("reports")), node.run("--status").returncode) == (4, 0)


def test_an_image_ends_with_its_analysis_however_often_the_power_fails(node, samples, tmp_path):
    image = pydicom.dcmread(samples[0])
    node.start()
    node.kill()
    image.save_as(node.spool / "queue/1-0000000a.0.dcm")
    for attempt in range(1, 6):
        node.start()
        wait_for(lambda attempt=attempt: node.files("queue", f"*.{attempt}.dcm"))
        node.kill()
    assert "Not analysed: the node was stopped" in reported(node)[image.SOPInstanceUID]
    assert "interrupted again and again: 1" in node.run("--status").stdout
    node.start()
    node.finish()
    assert (len(node.files("reports")), node.files("set-aside")) == (2, [])
    assert "Not analysed" not in reported(node)[image.SOPInstanceUID]
    assert node.run("--status").returncode == 0


def test_a_spool_of_format_1_loses_nothing(node, breast, tmp_path):
    for folder in ("drafts", "queue", "outbox", "reports", "set-aside"):
        (node.spool / folder).mkdir(parents=True)
    (node.spool / "lock").touch()
    (node.spool / "node.json").write_text('{"format": 1, "title": "M", "limit": 9, "forward": null, "problem": null}')
    queued = [write_study_image(node.spool / f"queue/{n}-0000000a.{n}.dcm", breast) for n in (0, 1, 2, 3, 4, 99)]
    sources = set(map(uid_of, queued))
    assert "Images in the queue: 6" in node.run("--status").stdout
    node.start()
    node.finish()
    assert (set(reported(node)), len(node.files("reports"))) == (sources, 12)
    assert "Not analysed" not in str(reported(node))


def test_folders_that_were_removed_or_replaced_are_mended(node, pacs, breast, tmp_path):
    node.start("--forward", pacs.address)
    for name in ("drafts", "queue", "outbox", "set-aside"):
        (node.spool / name).rmdir()
        with suppress(IsADirectoryError):  # mended already
            (node.spool / name).write_text("kept")
    assert send(node, write_study_image(tmp_path / "a.dcm", breast)) == [0]
    wait_for(lambda: len(pacs.offered) == 2, 30)
    assert {path.read_text() for path in node.spool.glob("*.displaced-*")} == {"kept"}
    node.finish()
    node.spool.rename(tmp_path / "gone")
    assert send(node, write_study_image(tmp_path / "b.dcm", breast)) == [0]
    wait_for(lambda: len(pacs.offered) == 4, 30)
    done = node.run("--status")
    assert (done.returncode, "the spool was missing" in done.stdout) == (0, True)


def test_a_refused_report_is_parked_and_can_be_sent_again(node, pacs, breast, tmp_path):
    pacs.status = lambda dataset: 0xA900 if dataset.Modality == "SR" else 0
    node.start("--forward", pacs.address)
    assert send(node, write_study_image(tmp_path / "a.dcm", breast)) == [0]
    node.finish(30)
    done = node.run("--status")
    assert (done.returncode, "Objects parked: 1" in done.stdout, "0xA900" in done.stdout) == (1, True, True)
    assert len(pacs.offered) == 2
    pacs.status = lambda _dataset: 0
    assert node.run("--resend").stdout.startswith("1 parked")
    node.finish()
    assert (len(pacs.offered), node.run("--status").returncode) == (3, 0)


def test_a_deflated_image_that_was_cut_short_is_reported(node, breast, tmp_path):
    image = write_study_image(tmp_path / "a.dcm", breast, uid.DeflatedExplicitVRLittleEndian)
    source = uid_of(image)
    image.write_bytes(image.read_bytes()[:20_000])
    node.start()
    image.rename(node.spool / "queue/a.dcm")
    node.finish()
    assert not node.files("set-aside")
    assert "Not analysed: damaged or truncated" in reported(node)[source]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--host", "0.0.0.0"], "--allow"),
        (["--allow", "PACS"], "AE@ADDRESS"),
        (["--forward", "127.0.0.1:4242"], "AE@HOST:PORT"),
        (["--ae-title", "X" * 17], "no AE title"),
        (["--tls-cert", __file__], "PEM"),
        (["--status"], "no node has run"),
        (["--model", "nowhere"], "neither a folder"),
    ],
)
def test_a_bad_start_is_explained(node, options, message):
    done = node.run(*options)
    assert (done.returncode, message in done.stderr) == (2, True)


def test_only_listed_callers_with_a_certificate_get_in_and_reports_leave_encrypted(tools, node, breast, tmp_path):
    pem, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    made = "openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN=test"
    subprocess.run([*made.split(), "-addext", "subjectAltName=IP:127.0.0.1", "-out", pem, "-keyout", key], check=True)
    anonymous, known = (ssl.create_default_context(cafile=pem) for _ in range(2))
    serving = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    for context in (known, serving):
        context.load_cert_chain(pem, key)

    received, answers, pacs, port = [], iter([0xA700]), AE("PACS"), free_port()
    for sop_class in (Verification, uid.ComprehensiveSRStorage, uid.SecondaryCaptureImageStorage):
        pacs.add_supported_context(sop_class)

    def store(event):
        received.append(event.request.AffectedSOPInstanceUID)
        return next(answers, 0)

    pacs.start_server(("127.0.0.1", port), False, serving, [(evt.EVT_C_STORE, store)])
    try:
        callers = "--allow", "UNIT@127.0.0.1", "--allow", "*@127.0.0.64/26"
        node.start(
            *callers, "--tls-cert", pem, "--tls-key", key, "--tls-ca", pem, "--forward", f"PACS@127.0.0.1:{port}"
        )
        image = write_study_image(tmp_path / "a.dcm", breast)
        with socket.create_connection(("127.0.0.1", node.port)):  # a silent caller holds up nobody
            assert send(node, image, tls=known) == [0]
        assert send(node, image) is send(node, image, tls=anonymous) is send(node, image, title="X", tls=known) is None
        node.finish()
        assert sorted(Counter(received).values()) == [1, 2]  # the one that was refused came again
        wait_for(lambda: node.run("--status").returncode == 0)
    finally:
        pacs.shutdown()


def test_200_images_end_as_200_results_through_a_kill_and_an_outage(node, orthanc, samples, breasts, tmp_path):
    studies, images = {}, []
    for number in range(200):
        path = tmp_path / "sent" / f"{number}.dcm"
        tags = {"StudyInstanceUID": f"2.25.{1 + number // 4}", "PatientID": f"SECRET{number // 4}"}
        write_study_image(path, breasts[number % 8], **tags)
        if number % 10 == 0:  # at full size, as it is published
            original = pydicom.dcmread(samples[number // 10 % 8])
            original.update(tags | {"SOPInstanceUID": uid.generate_uid()})
            original.save_as(path, enforce_file_format=True)
        studies[uid_of(path)] = tags["StudyInstanceUID"]
        images.append(path)

    def unit(paths):
        """As a real one does, it sends again whatever was not acknowledged, and nothing else."""
        for _ in range(300):
            done = node.store(*paths)
            paths = paths[(done.stdout + done.stderr).count("Received Store Response (Success)") :]
            if not paths:
                return
            time.sleep(0.2)

    def analysed():
        return node.log().count(": analysed")

    node.start("--forward", orthanc.address)
    with ThreadPoolExecutor(4) as units:
        sending = [units.submit(unit, images[first::4]) for first in range(4)]
        wait_for(lambda: node.log().count(": received") > 40)
        node.kill()
        assert not all(each.done() for each in sending)
        node.start("--forward", orthanc.address)
    assert all(each.exception() is None for each in sending)
    wait_for(lambda: analysed() > 50, 600)
    orthanc.stop()
    early = node.megabytes()
    wait_for(lambda: analysed() > 70 and "can't deliver" in node.log(), 600)
    assert "DOES NOT ANSWER" in node.run("--status").stdout
    orthanc.start()
    node.finish(900)
    late = node.megabytes()
    print(f"memory after 50 images: {early:.0f} MB; after 200: {late:.0f} MB")
    assert late < early + 60

    found = Counter()
    for instance in orthanc.ask("instances"):
        tags = orthanc.ask(f"instances/{instance}/simplified-tags")
        if tags["Modality"] == "SR":
            [series] = tags["CurrentRequestedProcedureEvidenceSequence"][0]["ReferencedSeriesSequence"]
            assert "Not analysed" not in str(tags)
        [source] = series["ReferencedSOPSequence"] if tags["Modality"] == "SR" else tags["SourceImageSequence"]
        study = orthanc.ask(f"instances/{instance}/study")["MainDicomTags"]["StudyInstanceUID"]
        found[source["ReferencedSOPInstanceUID"], study, tags["Modality"]] += 1
    assert found == Counter((*each, modality) for each in studies.items() for modality in ("SR", "OT"))
    assert (len(orthanc.ask("patients")), len(orthanc.ask("series"))) == (50, 100)
    assert not list(node.spool.rglob("*.dcm"))
    assert node.run("--status").returncode == 0


def test_a_sensitivity_sets_the_threshold_in_the_reports(node, model, breast, tmp_path):
    node.start("--sensitivity", "0.2")
    path = write_study_image(tmp_path / "a.dcm", breast)
    assert send(node, path) == [0]
    wait_for(lambda: node.files("reports", "*.report.dcm"))
    asked, usual = (f"probability of {model.predict(path, sensitivity=each).threshold:.0%}" for each in (0.2, None))
    assert (asked in reported(node)[uid_of(path)], usual in reported(node)[uid_of(path)]) == (True, False)
