"""A real one-node Slurm, in network and host name namespaces of its own."""

import os
import secrets
import subprocess

from tests.support import require, run, succeeded, wait_for, write_tool

CLIENTS = ("sacct", "sbatch", "scancel", "scontrol", "sinfo", "squeue")
CONFIGURATION = """
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
MessageTimeout=2
ReturnToService=2
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4 Features=old,new
PartitionName=main Nodes=ALL Default=YES
PartitionName=other Nodes=ALL
PartitionName=closed Nodes=ALL State=DOWN
"""
# Slurm resolves no address until the namespace has one besides 127.0.0.1.
NAMESPACE = (
    "hostname localhost && ip link set lo up && ip addr add 127.0.0.2/8 dev lo && echo ready && exec sleep infinity"
)


class Cluster:
    """Only the daemons and the client commands enter the namespaces; `tools` has a script for each client."""

    def __init__(self, folder):
        self.folder, self.tools = folder, folder / "bin"
        self._daemons = {}

    def start(self):
        require("ip")
        (self.folder / "slurm.conf").write_text(CONFIGURATION.format(folder=self.folder))
        (self.folder / "munge.key").write_bytes(secrets.token_bytes(64))
        variables = {**os.environ, "PATH": f"{os.defpath}:/usr/sbin:/sbin"}
        command = [require("unshare"), "--net", "--uts", "sh", "-c", NAMESPACE]
        holder = self._daemons["namespace"] = subprocess.Popen(command, stdout=subprocess.PIPE, env=variables)
        with holder.stdout:
            assert holder.stdout.readline() == b"ready\n"
        self._enter = [require("nsenter"), f"--target={holder.pid}", "--net", "--uts"]
        self._enter += [require("env"), f"SLURM_CONF={self.folder}/slurm.conf"]
        for client in CLIENTS:
            write_tool(self.tools, client, f'exec {" ".join(self._enter)} {require(client)} "$@"')
        files = {"socket": "munge.socket", "key-file": "munge.key", "pid-file": "munge.pid", "seed-file": "munge.seed"}
        self._launch(
            "munged", "--foreground", "--force", *(f"--{key}={self.folder}/{name}" for key, name in files.items())
        )
        wait_for((self.folder / "munge.socket").exists)
        self._launch("slurmctld", "-D")
        self._launch("slurmd", "-D")
        wait_for(lambda: run([self.tools / "sinfo", "-h", "-p", "main", "-o", "%T"]).stdout == "idle\n")

    def stop_controller(self):
        self._end("slurmctld")

    def start_controller_without_its_jobs(self):
        self._launch("slurmctld", "-D", "-c")

    def stop(self):
        for name in reversed(list(self._daemons)):
            self._end(name)

    def command(self, client, *arguments):
        return succeeded(run([self.tools / client, *arguments])).stdout

    def jobs(self, name):
        """Rows of id, state, partition and features, for the jobs of that software."""
        rows = self.command("squeue", "-h", "-t", "all", "--sort=i", "-o", "%j %i %T %P %f").splitlines()
        return [row.split()[1:] for row in rows if row.startswith(f"archstack-{name}-")]

    def _launch(self, name, *arguments):
        with (self.folder / f"{name}.log").open("a") as log:
            self._daemons[name] = subprocess.Popen([*self._enter, require(name), *arguments], stdout=log, stderr=log)

    def _end(self, name):
        process = self._daemons.pop(name)
        process.terminate()
        process.wait(60)
