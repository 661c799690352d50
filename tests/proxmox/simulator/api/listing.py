"""What lists the cluster, its nodes and their tasks."""

from ..cluster import Cluster, statistics
from ..errors import bad_parameters
from ..fields import Json
from ..guest import Guest
from ..routes import Call, Page, route
from ..tasks import Task
from .storage import storage_rows


@route("GET", "/version")
def version(call: Call) -> Json:
    version = call.cluster.settings.version
    return {"version": version, "release": version.rpartition(".")[0], "repoid": "00000000"}


@route("GET", "/access/permissions")
def permissions(call: Call) -> Json:
    token = call.cluster.token
    paths = [call.get("path")] if call.get("path") else ["/", "/nodes", "/sdn", "/storage", "/vms"]
    granted = {path: {name: 1 for name in token.privileges if token.has(path, name)} for path in paths}
    return {path: names for path, names in granted.items() if names or call.get("path")}


@route("GET", "/cluster/nextid")
def nextid(call: Call) -> str:
    vmid = call.get("vmid")
    if vmid and int(vmid) in call.cluster.guests:
        raise bad_parameters({"vmid": f"VM {vmid} already exists"})
    return vmid or str(call.cluster.free_vmid())


@route("GET", "/cluster/status")
def status(call: Call) -> list[Json]:
    cluster = call.cluster
    cluster.token.need("/", "Sys.Audit")
    whole = {"type": "cluster", "id": "cluster", "name": "simulated", "nodes": len(cluster.nodes), "version": 3}
    return [whole | {"quorate": int(cluster.settings.quorum)}] + [
        {"type": "node", "id": f"node/{it.name}", "name": it.name, "nodeid": n, "online": int(it.online)}
        | {"local": int(n == 1), "ip": "127.0.0.1"}
        for n, it in enumerate(cluster.nodes.values(), 1)
    ]


@route("GET", "/nodes")
def nodes(call: Call) -> list[Json]:
    cluster, rows = call.cluster, []
    if not cluster.settings.stats_lag:
        cluster.push_stats()
    for node in cluster.nodes.values():
        row: Json = {"type": "node", "id": f"node/{node.name}", "node": node.name}
        row["status"] = "online" if node.online else "offline"
        if cluster.token.has(f"/nodes/{node.name}", "Sys.Audit"):
            row |= {"maxmem": node.memory, "maxcpu": 16}
            if node.online:
                row |= {"mem": cluster.node_stats.get(node.name, node.used), "cpu": 0.02}
        rows.append(row)
    return rows


def visible(cluster: Cluster) -> list[Guest]:
    return [guest for vmid, guest in sorted(cluster.guests.items()) if cluster.token.has(f"/vms/{vmid}", "VM.Audit")]


def labels(guest: Guest) -> Json:
    return {"vmid": guest.vmid} | {key: guest.config[key] for key in ("lock", "tags") if key in guest.config}


@route("GET", "/cluster/resources")
def resources(call: Call) -> list[Json]:
    cluster = call.cluster
    rows = {"node": nodes(call), "vm": [], "storage": []}
    sees_pools = cluster.token.has("/pool", "Pool.Audit")
    rows["pool"] = [{"type": "pool", "id": f"/pool/{it}", "pool": it} for it in cluster.pools if sees_pools]
    for guest in visible(cluster):
        row = labels(guest) | {"id": f"{guest.kind}/{guest.vmid}", "type": guest.kind, "node": guest.node}
        row |= {"pool": guest.pool} if guest.pool and sees_pools else {}
        rows["vm"].append(row | cluster.guest_stats.get(guest.vmid, {"status": "unknown"}))
    for node in cluster.nodes.values():
        for it in storage_rows(cluster, node.name):
            row = {key: it[key] for key in ("storage", "content", "shared")}
            row |= {"id": f"storage/{node.name}/{it['storage']}", "type": "storage", "node": node.name}
            row |= {"plugintype": it["type"], "disk": it["used"], "maxdisk": it["total"]}
            rows["storage"].append(row | {"status": "available" if node.online else "unknown"})
    return [row for type, some in rows.items() if call.get("type", type) == type for row in some]


@route("GET", "/nodes/{node}/{kind}")
def guests(call: Call) -> list[Json]:
    here = (guest for guest in visible(call.cluster) if (guest.node, guest.kind) == (call.node, call.kind))
    return [live_status(guest) for guest in here]


def live_status(guest: Guest) -> Json:
    row = labels(guest) | statistics(guest)
    row["cpus"] = row.pop("maxcpu")
    if not guest.is_template:
        del row["template"]
    return row | ({"type": "lxc"} if guest.kind == "lxc" else {})


def task_row(task: Task) -> Json:
    return task.row() | ({} if task.exit is None else {"status": task.exit, "endtime": task.ended})


@route("GET", "/cluster/tasks")
def cluster_tasks(call: Call) -> list[Json]:
    return [task_row(task) for task in reversed(call.cluster.tasks.values())]


@route("GET", "/nodes/{node}/tasks")
def node_tasks(call: Call) -> Page:
    source = call.get("source", "archive")
    rows = [
        {"status": "RUNNING"} | task_row(task)
        for task in reversed(call.cluster.tasks.values())
        if task.node == call.node
        and (task.user == call.cluster.token.id or call.cluster.token.has(f"/nodes/{call.node}", "Sys.Audit"))
        and source in ("all", "active" if task.exit is None else "archive")
        and call.get("typefilter", task.type) == task.type
        and call.get("vmid", task.id) == task.id
        and task.started >= int(call.get("since", "0"))
    ]
    return page(call, rows)


def page(call: Call, rows: list[Json]) -> Page:
    return Page(rows[int(call.get("start", "0")) :][: int(call.get("limit", "50")) or None], len(rows))


def named_task(call: Call) -> Task:
    upid = call.path["upid"]
    if not upid.startswith("UPID:") or not upid.endswith(":") or upid.count(":") != 8:
        raise bad_parameters({"upid": "unable to parse worker upid"})
    task = call.cluster.tasks.get(upid)
    if task is None or task.node != call.node:
        raise bad_parameters({"upid": "no such task"})
    return task


@route("GET", "/nodes/{node}/tasks/{upid}/status")
def task_status(call: Call) -> Json:
    task = named_task(call)
    return task.row() | ({"status": "running"} if task.exit is None else {"status": "stopped", "exitstatus": task.exit})


@route("GET", "/nodes/{node}/tasks/{upid}/log")
def task_log(call: Call) -> Page:
    return page(call, [{"n": n, "t": line} for n, line in enumerate(named_task(call).log or ["no content"], 1)])


@route("DELETE", "/nodes/{node}/tasks/{upid}")
def stop_task(call: Call) -> None:
    named_task(call).aborted = True
    call.cluster.lock.notify_all()
