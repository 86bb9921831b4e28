//! A Slurm of one node on the loopback interface, which lives in a temporary folder.

use std::fs::{self, Permissions};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Child, Command};
use std::thread;
use std::time::Duration;

use crate::folder::Folder;

pub const PROGRAMS: [&str; 5] = ["munged", "slurmctld", "slurmd", "sbatch", "sinfo"];

pub struct Cluster {
    daemons: Vec<Child>,
    folder: Folder,
}

impl Cluster {
    /// It has the partition `gpu`, which is not the default, and one GPU in name only.
    pub fn start() -> Self {
        let mut cluster = Self { daemons: Vec::new(), folder: Folder::new() };
        let here = cluster.folder.0.path().display().to_string();
        let user =
            String::from_utf8(Command::new("id").arg("-un").output().unwrap().stdout).unwrap();
        let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
        let [control, node] = listeners.map(|listener| listener.local_addr().unwrap().port());
        let host = fs::read_to_string("/proc/sys/kernel/hostname").unwrap();
        let (user, host) = (user.trim(), host.trim().split('.').next().unwrap());
        let configuration = format!(
            "ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={control}
SlurmdPort={node}
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={here}/munge.socket
StateSaveLocation={here}
SlurmdSpoolDir={here}/spool
SlurmctldPidFile={here}/slurmctld.pid
SlurmdPidFile={here}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
GresTypes=gpu
NodeName=node NodeHostname={host} NodeAddr=127.0.0.1 CPUs=2 Gres=gpu:1
PartitionName=gpu Nodes=node MaxTime=60
"
        );
        cluster.folder.write("slurm.conf", configuration);
        cluster.folder.write("gres.conf", "Name=gpu File=/dev/null\n");
        cluster.folder.write("munge.key", Vec::from_iter((0..64).map(|_| fastrand::u8(..))));
        fs::set_permissions(cluster.folder.path("munge.key"), Permissions::from_mode(0o600))
            .unwrap();

        let files = "--socket=munge.socket --key-file=munge.key --pid-file=munge.pid --seed-file=munge.seed";
        let files = files.split(' ').map(|option| option.replace('=', &format!("={here}/")));
        cluster.spawn("munged", files.chain(["--foreground".into(), "--force".into()]));
        cluster.wait_until(|| cluster.folder.path("munge.socket").exists());
        cluster.spawn("slurmctld", ["-D"]);
        cluster.spawn("slurmd", ["-D", "-N", "node"]);
        cluster.wait_until(|| cluster.ask("sinfo --noheader --format=%t") == "idle");
        cluster
    }

    /// What leads Slurm's commands to this cluster, and to no other.
    pub fn variables(&self) -> [(&'static str, PathBuf); 1] {
        [("SLURM_CONF", self.folder.path("slurm.conf"))]
    }

    pub fn ask(&self, line: &str) -> String {
        let (program, arguments) = line.split_once(' ').unwrap();
        let output = self.command(program).args(arguments.split(' ')).output().unwrap();
        String::from_utf8_lossy(&output.stdout).trim().into()
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(crate::find(program).expect("Slurm is not installed"));
        command.envs(self.variables());
        command
    }

    fn spawn(&mut self, daemon: &str, arguments: impl IntoIterator<Item: Into<String>>) {
        let log =
            fs::File::options().create(true).append(true).open(self.folder.path("log")).unwrap();
        let mut command = self.command(daemon);
        command
            .args(arguments.into_iter().map(Into::into))
            .stdout(log.try_clone().unwrap())
            .stderr(log);
        self.daemons.push(command.spawn().unwrap());
    }

    fn wait_until(&self, is_so: impl Fn() -> bool) {
        let start = std::time::Instant::now();
        while !is_so() {
            assert!(
                start.elapsed().as_secs() < 90,
                "Slurm has not started:\n{}",
                self.folder.read("log")
            );
            thread::sleep(Duration::from_millis(100));
        }
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        for daemon in self.daemons.iter_mut().rev() {
            let _ = daemon.kill().and_then(|()| daemon.wait());
        }
    }
}
