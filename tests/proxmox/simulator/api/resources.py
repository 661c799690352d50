"""Bridges, pools and device mappings."""

from ..errors import ApiError
from ..fields import Json, split_list
from ..routes import Call, route


@route("GET", "/nodes/{node}/network")
def network(call: Call) -> list[Json]:
    cluster = call.cluster
    bridges = cluster.nodes[call.node].bridges
    usable = (it for it in bridges if cluster.token.has(f"/sdn/zones/localnetwork/{it}", "SDN.Use", "SDN.Audit"))
    rows = [{"iface": name, "type": "bridge"} for name in usable]
    return rows if call.get("type") == "any_bridge" else [*rows, {"iface": "eno1", "type": "eth"}]


@route("GET", "/cluster/mapping/{bus}")
def mappings(call: Call) -> list[Json]:
    cluster = call.cluster
    return [
        {"id": name, "map": [f"id=8086:1234,node={node},path=0000:01:00" for node in nodes]}
        for (bus, name), nodes in cluster.mappings.items()
        if bus == call.path["bus"] and cluster.token.has(f"/mapping/{bus}/{name}", "Mapping.Use", "Mapping.Audit")
    ]


@route("PUT", "/pools")
def join_pool(call: Call) -> None:
    cluster, pool = call.cluster, call.get("poolid")
    cluster.token.need(f"/pool/{pool}", "Pool.Allocate")
    cluster.check_pool(pool)
    for guest in (cluster.guests[int(vmid)] for vmid in split_list(call.get("vms"))):
        if guest.pool == pool:
            raise ApiError(f"update pools failed: VM {guest.vmid} is already a pool member")
        if guest.pool and not call.flag("allow-move"):
            raise ApiError(f"update pools failed: VM {guest.vmid} belongs already to pool '{guest.pool}'")
        guest.pool = pool
