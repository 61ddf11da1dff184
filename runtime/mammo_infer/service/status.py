"""What `mammo-node --status` prints."""

from mammo_infer.domain.errors import UsageError
from mammo_infer.service.dimse.peers import Destination, Tls
from mammo_infer.service.dimse.sender import Sender
from mammo_infer.service.spool import Spool, files_in

_LARGE_MAMMOGRAM_BYTES = 60_000_000


def status(spool: Spool) -> tuple[str, bool]:
    """And whether all is well. The settings are those that the node last started with."""
    if not (state := spool.state()):
        raise UsageError(f"no node has run in {spool.folder}; give the same --spool as it has")
    is_running, used = spool.is_claimed(), spool.size()
    is_full = not spool.has_room(min(_LARGE_MAMMOGRAM_BYTES, state["limit"] / 2), state["limit"])
    set_aside = len(files_in(spool.set_aside))
    lines = {
        "Node": "running" if is_running else "NOT RUNNING",
        "Images in the queue": len(files_in(spool.queue)),
        "Objects waiting for the PACS": len(files_in(spool.outbox)),
        "Objects kept locally": len(files_in(spool.reports)),
        "Images set aside": set_aside,
        "Spool": f"{used / 1e6:.0f} of {state['limit'] / 1e6:.0f} MB" + ", and FULL OR NEARLY" * is_full,
        "Last delivery": state.get("last_delivery", "none"),
    }
    answers = True
    if forward := state["forward"]:
        answers = Sender(state["title"], Destination(*forward), Tls(**state["tls"])).answers()
        lines[f"PACS {Destination(*forward)}"] = "answers" if answers else "DOES NOT ANSWER"
        lines |= {"Last problem": state["problem"]} if state.get("problem") else {}
    is_well = is_running and answers and not (state.get("problem") or is_full or set_aside)
    return "\n".join(f"{name}: {value}" for name, value in lines.items()), is_well
