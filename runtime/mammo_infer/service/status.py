"""What `mammo-node --status` prints."""

from mammo_infer.service.dimse.peers import Destination, Tls
from mammo_infer.service.dimse.sender import Pacs
from mammo_infer.service.schedule import is_suspect
from mammo_infer.service.spool import Spool

_LARGE_MAMMOGRAM_BYTES = 60_000_000


def status(spool: Spool) -> tuple[str, bool]:
    """And whether all is well. The settings are those that the node last started with."""
    state = spool.last_state()
    is_running, used = spool.is_claimed(), spool.size()
    is_full = not spool.has_room(min(_LARGE_MAMMOGRAM_BYTES, state["limit"] / 2), state["limit"])
    queued, set_aside, parked = (spool.files(each) for each in (spool.queue, spool.set_aside, spool.parked))
    lines = {
        "Node": "running" if is_running else "NOT RUNNING",
        "Images in the queue": len(queued),
        "Objects waiting for the PACS": len(spool.files(spool.outbox)),
        "Objects parked": len(parked),
        "Objects kept locally": len(spool.files(spool.reports)),
        "Images set aside": len(set_aside),
        "Spool": f"{used / 1e6:.0f} of {state['limit'] / 1e6:.0f} MB" + ", and FULL OR NEARLY" * is_full,
        "Last delivery": state.get("last_delivery", "none"),
    }
    lines |= {"Last repair": state["last_repair"]} if "last_repair" in state else {}
    # The node may see faults that this user, such as root, does not.
    faults = (state.get("faults", {}) if is_running else {}) | spool.faults()
    troubles = {f"Folder {name}": f"CAN'T BE WRITTEN: it is {fault}" for name, fault in faults.items()}
    if state.get("write_problem"):
        troubles["Reports"] = f"CAN'T BE WRITTEN, so their images stay in the queue: {state['write_problem']}"
    if suspects := sum(map(is_suspect, queued)):
        troubles["Images interrupted again and again"] = f"{suspects}, which will be tried after the others"
    if parked:
        cause = state.get("refusal", "unknown")
        troubles["Last refusal"] = f"{cause}; put that right, and run mammo-node --resend with the same --spool"
    lines |= troubles
    answers = True
    if forward := state["forward"]:
        answers = Pacs(state["title"], Destination(*forward), Tls(**state["tls"])).answers()
        lines[f"PACS {Destination(*forward)}"] = "answers" if answers else "DOES NOT ANSWER"
        lines |= {"Last problem": state["problem"]} if state.get("problem") else {}
    is_well = is_running and answers and not (state.get("problem") or is_full or set_aside or troubles)
    return "\n".join(f"{name}: {value}" for name, value in lines.items()), is_well
