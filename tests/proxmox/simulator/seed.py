"""The cluster as it starts."""

from .cluster import Cluster, Node
from .control import Control
from .fields import GIB
from .storages import Storage

OS_TEMPLATE = "vztmpl/debian-12-standard_12.7-1_amd64.tar.zst"


def seed(cluster: Cluster) -> None:
    files, disks = ["iso", "vztmpl", "import"], ["images", "rootdir"]
    local, shared = Storage("local", "dir", files), Storage("shared", "nfs", disks + files, shared=True)
    cluster.storages = {it.name: it for it in (local, Storage("local-lvm", "lvmthin", disks), shared)}
    cluster.nodes = {name: Node(name) for name in ("pve1", "pve2", "pve3")}
    for storage, node in [(shared, "pve1"), *((local, node) for node in cluster.nodes)]:
        storage.add(node, OS_TEMPLATE, "vztmpl", GIB // 8, "tzst")

    control = Control(cluster)
    for vmid, name, storage in [(9000, "debian-12", "shared"), (9001, "debian-12-local", "local-lvm")]:
        disk = f"{storage}:4,format={'qcow2' if storage == 'shared' else 'raw'}"
        config = {"name": name, "cores": 1, "memory": 1024, "agent": 1, "ostype": "l26", "boot": "order=scsi0"}
        config |= {"scsihw": "virtio-scsi-single", "scsi0": disk, "ide2": f"{storage}:cloudinit"}
        control.create(vmid, config=config | {"net0": "virtio,bridge=vmbr0"}, template=True)
    config = {"hostname": "debian-12-ct", "cores": 1, "memory": 512, "swap": 512, "unprivileged": 1, "ostype": "debian"}
    config |= {"arch": "amd64", "rootfs": "shared:4", "net0": "name=eth0,bridge=vmbr0,ip=dhcp"}
    control.create(9100, "lxc", config=config, template=True)
    cluster.push_stats()
