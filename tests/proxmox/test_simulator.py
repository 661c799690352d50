"""The simulator, as a client meets it. Tests share one cluster, and each has vmids of its own."""

import itertools
import os
import subprocess
import tempfile
import unittest
from pathlib import Path
from urllib.parse import quote

from client import Client, wait_for

CLONE = "/nodes/pve1/qemu/9000/clone"
OS_TEMPLATE = "local:vztmpl/debian-12-standard_12.7-1_amd64.tar.zst"
vmids = itertools.count(200, 10)


def setUpModule():
    global pve
    pve = Client()
    unittest.addModuleCleanup(pve.kill)


class Case(unittest.TestCase):
    def setUp(self):
        self.vmid = next(vmids)
        self.vm, self.ct = f"/nodes/pve1/qemu/{self.vmid}", f"/nodes/pve1/lxc/{self.vmid}"

    def tearDown(self):
        left = pve.control("crashes"), pve.control("refusals", clear=True), pve.control("armed")
        pve.control("set", stats_lag=0, quorum=True, reason_only=False, reachable=True)
        for action in ("token", "disarm", "release"):
            pve.control(action)
        self.assertEqual(left, ([], [], []))

    def clone(self, start=False, **parameters):
        self.assertEqual(pve.task("POST", CLONE, newid=self.vmid, **parameters), "OK")
        if start:
            self.assertEqual(pve.task("POST", self.vm + "/status/start"), "OK")

    def listed(self):
        return next(row for row in pve.data("GET", "/cluster/resources", type="vm") if row["vmid"] == self.vmid)

    def refused(self, reply, status, reason):
        self.assertEqual((reply.status, reply.reason), (status, reason))


class Faults(Case):
    def test_a_new_guest_is_nameless_until_statistics_come_and_names_may_repeat(self):
        pve.control("set", stats_lag=3600)
        self.clone(name="debian-12")
        self.assertEqual((self.listed()["status"], self.listed().get("name")), ("unknown", None))
        pve.control("push_stats")
        self.assertEqual(
            [row["name"] for row in pve.data("GET", "/cluster/resources", type="vm")].count("debian-12"), 2
        )

    def test_a_stolen_vmid_fails_the_call_or_the_task(self):
        clash = "unable to create VM {}: config file already exists".format
        pve.control("steal")
        self.refused(pve.call("POST", CLONE, newid=self.vmid), 500, clash(self.vmid))
        pve.control("steal", when="task")
        self.assertEqual(pve.task("POST", CLONE, newid=self.vmid + 1), clash(self.vmid + 1))
        self.assertEqual(pve.guest(self.vmid + 1)["name"], "rival")

    def test_a_clone_claims_its_id_then_shows_its_notes_then_moves(self):
        pve.control("heavy_peak", clear=True)
        for n, (stage, seen) in enumerate(
            [("start", None), ("claimed", ("pve1", None)), ("described", ("pve1", "ours"))]
        ):
            pve.control("hold", type="qmclone", stage=stage)
            upid = pve.data("POST", CLONE, newid=self.vmid + n, description="ours", target="pve2")
            wait_for(lambda: any(task["held"] for task in pve.control("tasks")))
            guest = pve.guest(self.vmid + n)
            self.assertEqual(guest and (guest["node"], guest["config"].get("description")), seen)
            pve.control("release")
            self.assertEqual((pve.wait(upid), pve.guest(self.vmid + n)["node"]), ("OK", "pve2"))
        self.assertEqual(pve.control("heavy_peak"), 1)

    def test_a_task_warns_fails_or_dies_with_its_lock_on(self):
        for n, exit in enumerate(["WARNINGS: 1", "no space", "unexpected status"]):
            pve.control("end_task", type="qmclone", exit=exit, stage="described")
            self.assertIn(exit, pve.task("POST", CLONE, newid=self.vmid + n))
        locks = [(guest := pve.guest(self.vmid + n)) and guest["config"].get("lock", "none") for n in range(3)]
        self.assertEqual(locks, ["none", None, "clone"])

    def test_both_locks_and_a_stale_digest_stop_a_write(self):
        self.clone()
        config = self.vm + "/config"
        pve.control("edit", vmid=self.vmid, config={"lock": "backup"})
        self.refused(pve.call("PUT", config, cores=2), 500, "VM is locked (backup)")
        pve.control("edit", vmid=self.vmid, config={"lock": None})
        pve.control("file_lock", vmid=self.vmid)
        timeout = f"can't lock file '/var/lock/qemu-server/lock-{self.vmid}.conf' - got timeout"
        self.refused(pve.call("PUT", config, cores=2), 500, timeout)
        self.assertEqual(pve.task("POST", self.vm + "/status/start"), timeout)
        pve.control("file_lock", vmid=self.vmid, held=False)
        pve.control("stale_digest")
        stale = pve.call("PUT", config, cores=2, digest=pve.data("GET", config)["digest"])
        self.refused(stale, 500, "checksum mismatch (file change by other user?)")
        self.assertEqual(pve.data("GET", config)["cores"], 1)

    def test_a_guest_moved_by_hand_is_missing_with_or_without_a_message(self):
        self.clone()
        pve.control("migrate", vmid=self.vmid, node="pve3")
        missing = f"Configuration file 'nodes/pve1/qemu-server/{self.vmid}.conf' does not exist"
        self.assertEqual(pve.call("GET", self.vm + "/config").body, {"data": None, "message": missing + "\n"})
        pve.control("set", reason_only=True)
        reply = pve.call("GET", self.vm + "/config")
        self.assertEqual((reply.reason, reply.body, self.listed()["node"]), (missing, {"data": None}, "pve3"))

    def test_an_offline_node_gives_595_and_its_guests_fade(self):
        pve.control("node", name="spare")
        pve.control("create", vmid=self.vmid, node="spare", running=True)
        pve.control("push_stats")
        pve.control("node", name="spare", online=False)
        self.assertEqual(pve.call("GET", f"/nodes/spare/qemu/{self.vmid}/config").status, 595)
        self.assertEqual(self.listed()["status"], "running")
        pve.control("node", name="spare", expired=True)
        self.assertEqual(self.listed()["status"], "unknown")
        pve.control("delete", vmid=self.vmid)
        pve.control("set", reachable=False)
        self.assertRaises(OSError, pve.call, "GET", "/version")

    def test_a_596_may_follow_the_write(self):
        self.clone()
        pve.control("fail", request="PUT .*/config", status=596, applied=True)
        self.assertEqual(pve.call("PUT", self.vm + "/config", tags="B a,b").status, 596)
        self.assertEqual(self.listed()["tags"], "a;b")

    def test_nothing_is_made_without_quorum(self):
        pve.control("set", quorum=False)
        self.refused(pve.call("POST", CLONE, newid=self.vmid), 500, "cluster not ready - no quorum?")

    def test_a_token_without_privileges_sees_nothing_but_taken_ids(self):
        pve.control("token", without=["SDN.Use"])
        self.assertIn("SDN.Use", pve.call("POST", CLONE, newid=self.vmid).reason)
        pve.control("token", privileges=[])
        self.assertEqual(pve.data("GET", "/cluster/resources", type="vm"), [])
        self.assertEqual(
            pve.call("GET", "/cluster/nextid", vmid=9000).body["errors"], {"vmid": "VM 9000 already exists"}
        )
        self.refused(pve.call("POST", CLONE, nonsense=1), 403, "Permission check failed (/vms/9000, VM.Clone)")

    def test_the_agent_is_slow_or_absent_and_lists_docker_first(self):
        self.clone(start=True)
        path = self.vm + "/agent/network-get-interfaces"
        for habits in ({"agent_delay": 3600}, {"agent_delay": 0, "agent": False}):
            pve.control("habits", vmid=self.vmid, **habits)
            self.refused(pve.call("GET", path), 500, "QEMU guest agent is not running")
        pve.control("habits", vmid=self.vmid, agent=True)
        self.assertEqual([it["name"] for it in pve.data("GET", path)["result"]], ["lo", "docker0", "veth0", "eth0"])

    def test_cores_stay_pending_until_a_reboot_whose_start_is_a_second_task(self):
        self.clone(start=True)
        pve.data("PUT", self.vm + "/config", cores=4)
        self.assertEqual([pve.data("GET", self.vm + "/config", current=n)["cores"] for n in (0, 1)], [4, 1])
        self.assertIn({"key": "cores", "value": 1, "pending": 4}, pve.data("GET", self.vm + "/pending"))
        self.assertEqual(pve.task("POST", self.vm + "/status/reboot"), "OK")
        start = pve.data("GET", "/nodes/pve1/tasks", source="all", limit=1)[0]
        self.assertEqual((start["type"], start["user"], pve.wait(start["upid"])), ("qmstart", "root@pam", "OK"))
        self.assertEqual((pve.guest(self.vmid)["config"]["cores"], pve.guest(self.vmid)["boots"]), ("4", 2))

    def test_local_storage_takes_a_clone_and_a_migration(self):
        local = "/nodes/pve1/qemu/9001/clone"
        reply = pve.call("POST", local, newid=self.vmid, target="pve2")
        self.refused(reply, 500, "can't clone VM to node 'pve2' (VM uses local storage)")
        self.assertEqual(pve.task("POST", local, newid=self.vmid), "OK")
        self.assertEqual(pve.task("POST", self.vm + "/migrate", target="pve2"), "OK")
        self.assertEqual({it["node"] for it in pve.control("volumes") if it["owner"] == self.vmid}, {"pve2"})

    def test_a_guest_that_ignores_shutdown_must_be_forced(self):
        self.clone(start=True)
        pve.control("habits", vmid=self.vmid, ignores_shutdown=True)
        self.assertEqual(pve.task("POST", self.vm + "/status/shutdown"), "VM quit/powerdown failed - got timeout")
        self.refused(pve.call("DELETE", self.vm), 500, f"VM {self.vmid} is running - destroy failed")
        self.assertEqual(pve.task("POST", self.vm + "/status/shutdown", forceStop=1), "OK")


class Behaviour(Case):
    def test_the_transport_refuses_what_pveproxy_does(self):
        bad_token = pve.send("GET", "/version", headers={"Authorization": "PVEAPIToken=a@pve!b=c"})
        self.assertEqual((bad_token.status, bad_token.text), (401, ""))
        self.refused(pve.send("DELETE", self.vm, "purge=1"), 501, "Unexpected content for method 'DELETE'")
        self.assertEqual(pve.send("POST", CLONE, headers={"Transfer-Encoding": "chunked"}).status, 501)
        self.assertEqual(pve.send("POST", CLONE, "x", {"Content-Type": "text/plain"}).status, 506)
        self.assertEqual(pve.send("POST", CLONE, "", {"Content-Type": "application/json"}).status, 500)
        self.refused(pve.send("GET", "/x"), 501, "Method 'GET /x' not implemented")
        self.assertEqual(len(pve.control("refusals", clear=True)), 5)

    def test_a_destroy_takes_an_imported_disk_and_leaves_one_of_another_owner(self):
        download = {"url": "https://images.invalid/a.img", "content": "import", "filename": "a.qcow2"}
        self.assertEqual(pve.task("POST", "/nodes/pve1/storage/local/download-url", **download), "OK")
        self.assertIn("refusing to override", pve.task("POST", "/nodes/pve1/storage/local/download-url", **download))
        data = pve.data("POST", "/nodes/pve1/storage/local-lvm/content", vmid=999, filename="vm-999-data", size="1G")
        disks = {"scsi0": "local-lvm:0,import-from=local:import/a.qcow2", "scsi1": data}
        self.assertEqual(pve.task("POST", "/nodes/pve1/qemu", vmid=self.vmid, **disks), "OK")
        self.assertEqual(
            pve.task("PUT", self.vm + "/resize", disk="scsi0", size="1G"), "shrinking disks is not supported"
        )
        self.assertEqual(pve.task("POST", self.vm + "/snapshot", snapname="before"), "OK")
        self.assertEqual([it["name"] for it in pve.data("GET", self.vm + "/snapshot")], ["before", "current"])
        self.assertEqual(pve.task("DELETE", self.vm + "/snapshot/before"), "OK")
        self.assertEqual(pve.task("DELETE", self.vm), "OK")
        self.assertEqual([it["volid"] for it in pve.control("volumes") if it["owner"] in (999, self.vmid)], [data])

    def test_a_container_fails_in_the_call_where_a_vm_fails_in_the_task(self):
        config = {"ostemplate": OS_TEMPLATE, "rootfs": "local-lvm:2", "description": "é", "net0": "name=eth0,ip=dhcp"}
        self.assertEqual(pve.task("POST", "/nodes/pve1/lxc", vmid=self.vmid, **config), "OK")
        self.assertEqual(pve.data("GET", self.ct + "/config")["description"], "é\n")
        self.assertIsNone(pve.data("GET", self.ct + "/interfaces"))
        self.refused(pve.call("POST", self.ct + "/status/stop"), 500, f"CT {self.vmid} not running")
        self.refused(pve.call("PUT", self.ct + "/resize", disk="rootfs", size="1G"), 500, "unable to shrink disk size")
        pve.control("hold", type="vzclone")
        upid = pve.data("POST", self.ct + "/clone", newid=self.vmid + 1)
        self.refused(pve.call("POST", self.ct + "/clone", newid=self.vmid + 2), 500, "CT is locked (disk)")
        pve.control("release")
        self.assertEqual(pve.wait(upid), "OK")

    @unittest.skipUnless(os.environ.get("PVE_API_SCHEMA"), "PVE_API_SCHEMA is not set")
    def test_the_schema_refuses_and_remembers(self):
        self.clone()
        bad = {"colour": "red", "onboot": "true", "cores": 0, "name": "a_b", "tags": "a:b", "sshkeys": "a+b"}
        bad |= {"net0": "virtio,tag=5000", "net32": "virtio", "ipconfig0": "gw=10.0.0.1", "scsi1": "size=1G"}
        reply = pve.call(
            "PUT", self.vm + "/config", memory="current=64", net1="virtio=02:00:00:00:00:01,firewall=on", **bad
        )
        self.assertEqual((reply.status, set(reply.body["errors"])), (400, set(bad)))
        self.assertEqual(
            pve.call("POST", CLONE).body["errors"], {"newid": "property is missing and it is not optional"}
        )
        self.assertEqual(
            set(pve.call("POST", self.ct + "/snapshot", snapname="1", vmstate=1).body["errors"]),
            {"snapname", "vmstate"},
        )
        self.assertEqual(len(pve.control("refusals", clear=True)), 3)


class Ssh(unittest.TestCase):
    def test_a_guest_is_an_ssh_server_that_ends_with_the_simulator(self):
        own, folder = Client("--ssh"), Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.addCleanup(own.kill)
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / "key"], check=True)
        own.control("clone", vmid=9000, newid=100)

        def boot(**config):
            own.control("edit", vmid=100, config=config)
            own.control("power", vmid=100, running=True)
            return own.guest(100)

        first = boot(sshkeys=quote((folder / "key.pub").read_text(), safe=""))
        guest = boot(name="renamed")
        self.assertNotEqual(guest["hostKey"], first["hostKey"])
        (folder / "known").write_text(f"* {guest['hostKey']}\n")
        options = ["-F", "/dev/null", "-i", folder / "key", f"-oUserKnownHostsFile={folder}/known", "-oBatchMode=yes"]
        options += [f"-oPort={own.facts['sshPort']}", "-oIdentitiesOnly=yes"]
        (folder / "keep.cfg").write_text("ssh_deletekeys: false\n")
        subprocess.run(["scp", *options, folder / "keep.cfg", f"{guest['address']}:cloud.cfg.d/"], check=True)
        self.assertEqual(boot(name="again")["hostKey"], guest["hostKey"])

        script = "sudo -n cloud-init status --wait; pwd; trap '' HUP; sleep 600 >/dev/null 2>&1 & echo $!"
        said = subprocess.check_output(
            ["ssh", "-qtt", *options, guest["address"], script], text=True, input=""
        ).splitlines()
        self.assertEqual(said[:2], ["status: done", guest["home"]])
        own.kill()
        wait_for(lambda: not Path(guest["home"]).exists() and not Path(f"/proc/{said[2]}/root").exists())
