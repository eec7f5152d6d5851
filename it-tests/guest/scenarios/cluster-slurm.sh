# shellcheck shell=bash
# With the shipped recipe, the job directory that a real slurmd leaked goes, and a running job's stays.
base=/var/spool/slurm/containers
# Debian's slurmd adds the node's name, and so does the operator, as the recipe says.
jobs=$base/guest

defer rm -rf --one-file-system $base
mkdir -p $jobs state spool
sed "s,\"$base\",\"$jobs\"," /share/config/slurm.toml >slurm.toml
cat >/etc/slurm/slurm.conf <<END
ClusterName=guest
SlurmctldHost=guest(127.0.0.1)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
StateSaveLocation=${work:?}/state
SlurmdSpoolDir=$work/spool
SlurmctldPidFile=/run/slurmctld.pid
SlurmdPidFile=/run/slurmd.pid
JobContainerType=job_container/tmpfs
PrologFlags=Contain
ProctrackType=proctrack/cgroup
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
MpiDefault=none
SlurmdLogFile=$work/slurmd.log
MessageTimeout=60
MinJobAge=2
ReturnToService=2
NodeName=guest NodeAddr=127.0.0.1 CPUs=2
PartitionName=all Nodes=guest Default=YES
END
echo "BasePath=$base" >/etc/slurm/job_container.conf
echo CgroupPlugin=cgroup/v2 >/etc/slurm/cgroup.conf

# Slurm resolves no name on a machine whose only address is 127.0.0.1.
ip address add 127.0.0.2/8 dev lo
defer ip address delete 127.0.0.2/8 dev lo
defer systemctl stop slurmd slurmctld munge guest_slurmstepd.scope
systemctl start munge slurmctld slurmd

# Starts a job that writes in its own /tmp, and then leaves it. Sets $id.
submit() {
  id=$(sbatch --parsable --no-requeue --wrap 'echo alive >/tmp/canary; cd /; exec sleep infinity')
  eventually whole "$jobs/$id/.$id"
}

controller_knows() { squeue --noheader --states=all --format=%A | grep -qx "$1"; }

submit
leaked=$id
submit
running=$id

# The step that would remove the directory is killed, as by the OOM killer.
kill -KILL "$(pgrep -f "slurmstepd: \[$leaked.extern")"
scancel "$leaked"
eventually not controller_knows "$leaked"
check "slurmd leaks the directory, with its pinned namespace" mountpoint -q "$jobs/$leaked/.ns"

# The recipe waits until a directory is an hour old.
date --set='2 hours' >/dev/null
defer date --set='2 hours ago'
systemctl stop slurmctld
gc sweep --json --config slurm.toml
check "without the controller, the sweep fails" exited 1
check "and nothing goes" whole "$jobs/$leaked/.$leaked" "$jobs/$running/.$running"

systemctl start slurmctld
eventually controller_knows "$running"
gc sweep --json --config slurm.toml
check "the leaked directory goes" removed "$jobs/$leaked"
check "with its mounts" not grep "$jobs/$leaked" /proc/self/mountinfo
check "the running job's stays" reported "$jobs/$running" 'kept live'
check "and a new step of that job finds its /tmp" srun --jobid="$running" --overlap grep -q alive /tmp/canary

scancel "$running"
check "slurmd still cleans up after it" eventually gone "$jobs/$running"
