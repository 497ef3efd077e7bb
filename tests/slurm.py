"""A real Slurm: a controller and two nodes, each in network, host name and mount namespaces of its own.

A bridge in the controller's namespace joins them. The node `new` has this host's CPU. The node `old` has the
/proc/cpuinfo of an Ivy Bridge, which runs only the generic tree.
"""

import contextlib
import os
import re
import secrets
import subprocess

import pytest

from tests.support import CPU_DESCRIPTIONS, missing, require, run, succeeded, wait_for, write_tool

CLIENTS = ("sacct", "sacctmgr", "sbatch", "scancel", "scontrol", "sinfo", "squeue", "srun")
# From the block that is reserved for benchmarks of networks.
ADDRESSES = {"login": "198.18.0.1", "new": "198.18.0.2", "old": "198.18.0.3"}
NODES = ("new", "old")
CONFIGURATION = """
ClusterName=test
SlurmctldHost=login
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
TmpFS={folder}/tmp-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd-%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
MessageTimeout=5
ReturnToService=2
NodeName=new CPUs=4 Features=new
NodeName=old CPUs=4 Features=old
PartitionName=main Nodes=ALL Default=YES
PartitionName=other Nodes=ALL
PartitionName=closed Nodes=ALL State=DOWN
"""
ACCOUNTING = """
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=login
AccountingStoragePass={folder}/munge.socket
AccountingStorageEnforce=limits
"""
DATABASE = """
AuthInfo=socket={folder}/munge.socket
DbdHost=login
SlurmUser=root
PidFile={folder}/slurmdbd.pid
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StorageUser=root
"""


class Cluster:
    """Only the daemons and the client commands enter the namespaces; `tools` has a script for each client."""

    def __init__(self, folder, with_accounts=False):
        self.folder, self.tools, self._with_accounts = folder, folder / "bin", with_accounts
        self._daemons = {}

    @classmethod
    @contextlib.contextmanager
    def running(cls, folder, with_accounts=False):
        """A started cluster, whose clients are on PATH."""
        if os.geteuid() != 0:
            missing("root's right to make a network namespace and run slurmd")
        cluster = cls(folder, with_accounts)
        try:
            cluster.start()
            with pytest.MonkeyPatch.context() as patch:
                patch.setenv("PATH", f"{cluster.tools}:{os.environ['PATH']}")
                yield cluster
                cluster.command("scancel", "--user=root")
                wait_for(lambda: not cluster.command("squeue", "-h"))
        finally:
            cluster.stop()

    def start(self):
        settings = CONFIGURATION + ACCOUNTING if self._with_accounts else CONFIGURATION
        (self.folder / "slurm.conf").write_text(settings.format(folder=self.folder))
        (self.folder / "munge.key").write_bytes(secrets.token_bytes(64))
        self._make_hosts()
        for client in CLIENTS:
            # Inside a job, a client stays on its node.
            lines = [f'[ -z "$SLURMD_NODENAME" ] || exec {require(client)} "$@"']
            write_tool(
                self.tools, client, "\n".join([*lines, f'exec {" ".join(self._on("login"))} {require(client)} "$@"'])
            )
        files = {"socket": "munge.socket", "key-file": "munge.key", "pid-file": "munge.pid", "seed-file": "munge.seed"}
        options = (f"--{key}={self.folder}/{name}" for key, name in files.items())
        self._launch("login", "munged", "--foreground", "--force", *options)
        wait_for((self.folder / "munge.socket").exists)
        if self._with_accounts:
            self._start_accounts()
        self._launch("login", "slurmctld", "-D")
        for node in NODES:
            (self.folder / f"tmp-{node}").mkdir()
            self._launch(node, "slurmd", "-D")
        wait_for(lambda: run([self.tools / "sinfo", "-h", "-p", "main", "-o", "%D %T"]).stdout == "2 idle\n")

    def stop_controller(self):
        self._end(("login", "slurmctld"))

    def start_controller_without_its_jobs(self):
        self._launch("login", "slurmctld", "-D", "-c")

    def stop(self):
        for name in reversed(list(self._daemons)):
            self._end(name)

    def command(self, client, *arguments):
        return succeeded(run([self.tools / client, *arguments])).stdout

    def jobs(self, name, columns="%T %P %f"):
        """Rows of id and those columns of squeue's, for the jobs of that software."""
        rows = self.command("squeue", "-h", "-t", "all", "--sort=i", "-o", f"%j %i {columns}").splitlines()
        return [row.split()[1:] for row in rows if row.startswith(f"archstack-{name}-")]

    def switch_clients_to_another_cluster(self):
        """From now on, jobs must name the cluster `test`. The clients' own is `home`, which runs nothing."""
        (home := self.folder / "home").mkdir()
        text = (
            (self.folder / "slurm.conf").read_text().replace("ClusterName=test", "ClusterName=home\nSlurmctldPort=7817")
        )
        text = text.replace("/state", "/home").replace("/slurmctld.pid", "/home/pid")
        (home / "slurm.conf").write_text(
            re.sub(r"(?s)NodeName=.*DOWN", "NodeName=login State=DOWN\nPartitionName=none Nodes=ALL", text)
        )
        self._launch("login", "env", f"SLURM_CONF={home}/slurm.conf", require("slurmctld"), "-D")
        for client in CLIENTS:
            path = self.tools / client
            path.write_text(path.read_text().replace(f"{self.folder}/slurm.conf", f"{home}/slurm.conf"))
        wait_for(lambda: run([self.tools / "squeue", "--clusters=home"]).returncode == 0)

    def _start_accounts(self):
        database = ["--no-defaults", "--user=root", f"--datadir={self.folder}/database"]
        (self.folder / "database").mkdir()
        succeeded(run([require("mariadb-install-db"), *database, "--skip-test-db"]))
        socket = self.folder / "database.socket"
        # slurmdbd would make it, but Debian 13's cannot use a connection that has once found no database.
        (self.folder / "database/slurm_acct_db").mkdir()
        self._launch(
            "login", "mariadbd", *database, f"--socket={socket}", "--skip-grant-tables", "--bind-address=127.0.0.1"
        )
        wait_for(socket.exists)
        (self.folder / "slurmdbd.conf").touch(0o600)
        (self.folder / "slurmdbd.conf").write_text(DATABASE.format(folder=self.folder))
        self._launch("login", "slurmdbd", "-D")
        wait_for(lambda: run([self.tools / "sacctmgr", "-i", "add", "cluster", "test"]).returncode == 0)
        self.command("sacctmgr", "-i", "add", "cluster", "home")

    def _make_hosts(self):
        ip, hosts = require("ip"), self.folder / "hosts"
        hosts.write_text("127.0.0.1 localhost\n" + "".join(f"{at} {name}\n" for name, at in ADDRESSES.items()))
        for name in ADDRESSES:
            script = f"hostname {name}; mount --bind {hosts} /etc/hosts; {ip} link set lo up; "
            if name == "old":
                script += f"mount --bind {CPU_DESCRIPTIONS}/linux-rhel7-ivybridge /proc/cpuinfo; "
            command = [require("unshare"), "--net", "--uts", "--mount", "sh", "-ec"]
            holder = subprocess.Popen([*command, f"{script}echo ready; exec sleep infinity"], stdout=subprocess.PIPE)
            self._daemons[name, "namespaces"] = holder
            with holder.stdout:
                assert holder.stdout.readline() == b"ready\n"
        wiring = {name: [f"addr add {at}/24 dev eth0", "link set eth0 up"] for name, at in ADDRESSES.items()}
        wiring["login"].insert(0, "link add eth0 type bridge")
        for node in NODES:
            pid = self._daemons[node, "namespaces"].pid
            wiring["login"] += [f"link add to-{node} type veth peer name eth0 netns {pid}"]
            wiring["login"] += [f"link set to-{node} master eth0 up"]
        for name, lines in wiring.items():
            succeeded(run([*self._on(name), ip, "-batch", "-"], input="\n".join(lines) + "\n"))

    def _on(self, host):
        """The start of a command that runs on that host, in the caller's folder."""
        enter = [require("nsenter"), f"--target={self._daemons[host, 'namespaces'].pid}", "--net", "--uts", "--mount"]
        return [*enter, "--wd=.", require("env"), f"SLURM_CONF={self.folder}/slurm.conf"]

    def _launch(self, host, name, *arguments):
        with (self.folder / f"{host}-{name}.log").open("a") as log:
            command = [*self._on(host), require(name), *arguments]
            self._daemons[host, name] = subprocess.Popen(command, stdout=log, stderr=log)

    def _end(self, name):
        process = self._daemons.pop(name)
        process.terminate()
        process.wait(60)
