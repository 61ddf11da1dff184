"""The `mammo-node` command."""

import ctypes
import ipaddress
import logging
import os
import signal
import sys
import warnings
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any

import click

from mammo_infer.commands.lesion_options import sensitivity_option
from mammo_infer.domain.errors import MammoError, UsageError
from mammo_infer.domain.request import Request
from mammo_infer.domain.text import printable
from mammo_infer.reports.dicom import require_extra
from mammo_infer.service.dimse.peers import Caller, Destination, Tls, check_title

if TYPE_CHECKING:
    from mammo_infer.service.spool import Spool

_pem = click.Path(exists=True, dir_okay=False, resolve_path=True)
_M_MMAP_THRESHOLD = -3  # from malloc.h
_log = logging.getLogger("mammo_infer")


@click.command(context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.option("--port", type=click.IntRange(0, 65535), default=11112, help="0 takes any that is free.")
@click.option("--host", default="127.0.0.1", metavar="ADDRESS", help="Where to listen. Beyond loopback, give --allow.")
@click.option("--ae-title", default="MAMMO", help="The node's own.")
@click.option("--allow", multiple=True, metavar="AE@ADDRESS", help="A caller to let in. Repeat it.")
@click.option("--forward", metavar="AE@HOST:PORT", help="Where reports go. Without it they stay in the spool.")
@click.option(
    "--spool",
    type=click.Path(file_okay=False, path_type=Path),
    default="~/.local/state/mammo-node",
    help="The node's private folder.",
)
@click.option("--spool-limit", type=click.IntRange(1), default=10_000, metavar="MB", help="Refuse images past this.")
@click.option("--tls-cert", type=_pem, help="The node's certificate. It then uses TLS both ways.")
@click.option("--tls-key", type=_pem, help="Its key, unless the certificate's file holds it.")
@click.option("--tls-ca", type=_pem, help="The authority that must have signed the callers' and the PACS's.")
@click.option("--forward-without-tls", is_flag=True, help="Send reports unencrypted all the same.")
@click.option("--model", multiple=True, metavar="BUNDLE", help="Use this instead of the shipped one of its modality.")
@click.option("--trust-bundle", is_flag=True, help="Run the bundle's compiled head, which is native code.")
@sensitivity_option
@click.option("--threads", type=click.IntRange(1, 256), default=2)
@click.option("--status", is_flag=True, help="Show the queue, the last delivery and whether the PACS answers.")
@click.option("--resend", is_flag=True, help="Send again the objects that the PACS refused, which are parked.")
@click.version_option(package_name="mammo-edge")
def main(**options: Any) -> None:
    """Receive breast images from a PACS, and send a structured report and an overlay of each back.

    Research software, not a medical device.
    """
    os.umask(0o077)
    warnings.simplefilter("ignore")  # the libraries' warnings and logs quote headers
    logging.root.addHandler(logging.NullHandler())
    _log.addHandler(logging.StreamHandler())
    _log.setLevel(logging.INFO)
    try:
        require_extra("mammo-node")
        from mammo_infer.service.spool import Spool
        from mammo_infer.service.status import status

        spool = Spool(options["spool"].expanduser())
        if options["resend"]:
            click.echo(f"{spool.resend()} parked object(s) moved to the outbox, for the node to send")
            return
        if options["status"]:
            words, is_well = status(spool)
            click.echo(words)
            sys.exit(0 if is_well else 1)
        _serve(spool, options)
    except (MammoError, OSError) as error:
        click.echo(f"Error: {printable(str(error))}", err=True)
        sys.exit(2 if isinstance(error, MammoError) else 1)


def _serve(spool: "Spool", options: dict[str, Any]) -> None:
    from mammo_infer.service.analyst import Analyst
    from mammo_infer.service.dimse.receiver import Receiver
    from mammo_infer.service.dimse.sender import Pacs, Sender
    from mammo_infer.service.worker import Worker

    title, limit = check_title(options["ae_title"]), options["spool_limit"] * 10**6
    request = Request(sensitivity=options["sensitivity"])
    callers = list(map(Caller.parse, options["allow"]))
    host = _listening_address(options["host"], callers)
    pacs = Destination.parse(options["forward"]) if options["forward"] is not None else None
    if options["tls_key"] and not options["tls_cert"]:
        raise UsageError("--tls-key needs --tls-cert")
    tls = Tls(options["tls_cert"], options["tls_key"], options["tls_ca"])
    outward = Tls() if options["forward_without_tls"] else tls
    tls.client()  # fails now if its files are bad
    _return_freed_images()
    spool.claim()
    spool.note(title=title, limit=limit, forward=pacs, tls=asdict(outward), problem=None)

    arrived, reported, stopping = Event(), Event(), Event()
    analyst = Analyst(list(options["model"]), options["threads"], options["trust_bundle"], request)
    loops: list[Callable[[Event], None]] = [
        Worker(spool, analyst, spool.outbox if pacs else spool.reports, arrived, reported).run,
        *([Sender(Pacs(title, pacs, outward), spool, reported).run] if pacs else []),
    ]
    with ExitStack() as stack:
        stack.callback(analyst.stop)
        analyst.warm_up()
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, lambda _number, _frame: stopping.set())
        threads = stack.enter_context(ThreadPoolExecutor())
        stack.callback(stopping.set)
        server = Receiver(spool, limit, callers, arrived).start(title, host, options["port"], tls)
        stack.callback(server.shutdown)
        goal = f"go to {pacs}" if pacs else f"stay in {spool.reports}"
        _log.info("%s is listening on %s:%d; reports %s", title, *server.server_address[:2], printable(goal))
        # If either loop fails, the node ends, rather than go on acknowledging images that nothing works on.
        wait(running := [threads.submit(loop, stopping) for loop in loops], return_when=FIRST_COMPLETED)
    for each in running:
        each.result()


def _return_freed_images() -> None:
    """By default glibc keeps a freed image's memory in the arena of each thread that has received one."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, 2_000_000)


def _listening_address(host: str, callers: list[Caller]) -> str:
    try:
        address = ipaddress.ip_address("127.0.0.1" if host == "localhost" else host)
    except ValueError:
        raise UsageError("--host is one of this computer's addresses, or 0.0.0.0 for all of them") from None
    if not (address.is_loopback or callers):
        raise UsageError("beyond loopback, name each caller with --allow AE@ADDRESS")
    return str(address)
