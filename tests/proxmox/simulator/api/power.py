"""Starting and stopping guests, and asking them for their addresses."""

import time
from collections.abc import Callable

from ..booting import boot, halt
from ..errors import ApiError
from ..fields import Json, is_true, mac_of, parse
from ..guest import Guest
from ..routes import GUEST, VM, Call, route
from ..tasks import Task, fork
from .listing import live_status

AGENT = ("VM.GuestAgent.Audit", "VM.GuestAgent.Unrestricted")


@route("GET", GUEST + "/status/current", "VM.Audit")
def current(call: Call) -> Json:
    guest = call.guest
    row = live_status(guest) | {"ha": {"managed": 0}}
    if guest.kind == "qemu":
        row |= {"qmpstatus": guest.status} | ({"agent": 1} if has_agent(guest) else {})
    return row


def power_task(call: Call, verb: str, act: Callable[[Guest], None]) -> str:
    guest = call.guest

    def work(task: Task) -> None:
        with call.cluster.file_lock(guest):
            guest.check_unlocked()
            task.stage("locked")
            act(guest)

    return fork(call.cluster, guest.node, guest.task_type(verb), guest.vmid, work)


@route("POST", GUEST + "/status/start", "VM.PowerMgmt")
def start(call: Call) -> str:
    def check_stopped(guest: Guest) -> None:
        if guest.running:
            raise ApiError(f"{guest.noun} {guest.vmid} already running")

    def act(guest: Guest) -> None:
        check_stopped(guest)
        boot(call.cluster, guest)

    call.cluster.check_quorum()
    if call.kind == "lxc":
        check_stopped(call.guest)
    return power_task(call, "start", act)


def check_container_runs(guest: Guest) -> None:
    if guest.kind == "lxc" and not guest.running:
        raise ApiError(f"CT {guest.vmid} not running")


def power_down(call: Call, guest: Guest) -> None:
    """A guest that ignores it times out at once, whatever `timeout` says. With no agent to ask, it is told by ACPI."""
    if guest.running and guest.habits.ignores_shutdown and not call.flag("forceStop"):
        raise ApiError("VM quit/powerdown failed - got timeout" if guest.kind == "qemu" else "container did not stop")
    halt(call.cluster, guest)


@route("POST", GUEST + "/status/stop", "VM.PowerMgmt")
def stop(call: Call) -> str:
    check_container_runs(call.guest)
    return power_task(call, "stop", lambda guest: halt(call.cluster, guest))


@route("POST", GUEST + "/status/shutdown", "VM.PowerMgmt")
def shutdown(call: Call) -> str:
    check_container_runs(call.guest)
    return power_task(call, "shutdown", lambda guest: power_down(call, guest))


@route("POST", GUEST + "/status/reboot", "VM.PowerMgmt")
def reboot(call: Call) -> str:
    def act(guest: Guest) -> None:
        power_down(call, guest)
        if guest.kind == "lxc":
            boot(call.cluster, guest)
        else:
            Task(call.cluster, guest.node, "qmstart", guest.vmid, "root@pam").start(start_again)

    def start_again(task: Task) -> None:
        """`qm cleanup` does this, once the reboot's own task has ended well."""
        with call.cluster.file_lock(call.guest):
            boot(call.cluster, call.guest)

    if not call.guest.running:
        raise ApiError(f"VM {call.guest.vmid} not running")
    return power_task(call, "reboot", act)


def has_agent(guest: Guest) -> bool:
    return is_true(parse(guest.config.get("agent", ""), "enabled").get("enabled"))


@route("POST", VM + "/agent/ping", *AGENT)
def ping(call: Call) -> Json:
    guest = call.guest
    if not has_agent(guest):
        raise ApiError("No QEMU guest agent configured")
    if not guest.running:
        raise ApiError(f"VM {guest.vmid} is not running")
    if (
        not guest.inside.booted
        or not guest.habits.agent
        or time.monotonic() < guest.booted_at + guest.habits.agent_delay
    ):
        raise ApiError("QEMU guest agent is not running")
    return {"result": {}}


def interfaces(guest: Guest) -> list[tuple[str, str, list[str]]]:
    """Names, MACs and addresses. The ones that a client must pass over come first."""
    addresses = ["fe80::be24:11ff:fe00:1/64", *filter(None, [guest.address])]
    return [
        ("lo", "00:00:00:00:00:00", ["127.0.0.1/8", "::1/128"]),
        ("docker0", "02:42:ac:11:00:01", ["127.17.0.1/16"]),
        ("veth0", "02:42:ac:11:00:02", []),
        *([("eth0", mac_of(guest.config["net0"]).lower(), addresses)] if "net0" in guest.config else []),
    ]


def interface_row(name: str, mac: str, addresses: list[str], types: tuple[str, str]) -> Json:
    pairs = [address.split("/") for address in addresses]
    listed = [{"ip-address": ip, "ip-address-type": types[":" in ip], "prefix": int(prefix)} for ip, prefix in pairs]
    return {"name": name, "hardware-address": mac} | ({"ip-addresses": listed} if listed else {})


@route("GET", VM + "/agent/network-get-interfaces", *AGENT)
def agent_interfaces(call: Call) -> Json:
    ping(call)
    return {"result": [interface_row(*it, ("ipv4", "ipv6")) for it in interfaces(call.guest)]}


@route("GET", "/nodes/{node}/lxc/{vmid}/interfaces", "VM.Audit")
def container_interfaces(call: Call) -> list[Json] | None:
    if not call.guest.running:
        return None
    return [
        interface_row(name, mac, addresses, ("inet", "inet6"))
        | {"hwaddr": mac}
        | {"inet6" if ":" in address else "inet": address for address in addresses}
        for name, mac, addresses in interfaces(call.guest)
    ]
