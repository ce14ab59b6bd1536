//! One sandbox, from the start of its helper to the end of its last process.

use std::{
    fs, io,
    net::{TcpListener, TcpStream},
    os::fd::{AsFd, BorrowedFd, OwnedFd},
    process::Stdio,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use mirage_fuse::{Control, Mount, Options, Script};
use mirage_runtime::{Channel, Guard};
use mirage_types::{CustomView, Errno, Error, Kind, Mode, Result};
use parking_lot::Mutex;
use rustix::process::{getegid, geteuid};
use tokio::{
    process::{Child, Command},
    sync::{OnceCell, oneshot},
    task::{JoinHandle, JoinSet, spawn_blocking},
    time::timeout,
};

use super::{
    host::{self, Host},
    plan::{Event, Excess, HELPER, Layout, Plan, Request},
    proxy::Proxy,
};
use crate::{ScriptFiles, Surroundings};

/// The user and the group that root's programs are to the host. The kernel would not limit root's processes.
const NOBODY: u32 = 65_534;

/// The memory for the buffers of a sandbox's mount.
const MOUNT_MEMORY: u64 = 96 << 20;

/// How long the helper may take for a step.
const STEP_TIMEOUT: Duration = Duration::from_secs(20);

fn failure(cause: impl std::fmt::Display) -> Error {
    Errno::Unsupported.because(format_args!("no sandbox for programs: {cause}"))
}

/// The next event, unless that is a failure.
pub(super) async fn expect_event(channel: &Channel) -> Result<(Event, Vec<OwnedFd>)> {
    match timeout(STEP_TIMEOUT, channel.next()).await {
        Ok(Ok((Event::Failed(cause), _))) => Err(failure(cause)),
        Ok(Ok(event)) => Ok(event),
        Ok(Err(error)) => Err(failure(format_args!("its helper has ended: {error}"))),
        Err(_) => Err(failure("its helper does not answer")),
    }
}

/// Gives the helper's namespace one user and one group, which have the server's own numbers.
pub(super) fn map_user(helper: &Child) -> Result<()> {
    let directory = format!("/proc/{}", helper.id().ok_or(Errno::Io)?);
    let is_root = geteuid().is_root();
    let line = |own: u32| format!("{own} {} 1", if is_root { NOBODY } else { own });
    let write = || {
        if !is_root {
            fs::write(format!("{directory}/setgroups"), "deny")?;
        }
        fs::write(format!("{directory}/gid_map"), line(getegid().as_raw()))?;
        fs::write(format!("{directory}/uid_map"), line(geteuid().as_raw()))
    };
    write().map_err(|error| {
        failure(format_args!(
            "cannot map its user ({error}): run as an ordinary user, with user namespaces allowed"
        ))
    })
}

/// Starts the helper, and gives the descriptor of `/dev/fuse` that it has mounted.
async fn start_helper(plan: &Plan) -> Result<(Child, Channel, OwnedFd)> {
    let (channel, theirs) = Channel::pair()?;
    let mut command = Command::new("/proc/self/exe");
    command.arg0(HELPER).env_clear().current_dir("/").process_group(0).kill_on_drop(true);
    command.stdin(theirs).stdout(Stdio::null()).stderr(Stdio::null());
    let helper = command.spawn().map_err(failure)?;
    drop(command);
    channel.send(plan, &[])?;
    expect_event(&channel).await?;
    map_user(&helper)?;
    channel.send(&Request::Mapped, &[])?;
    let device = expect_event(&channel).await?.1.pop().ok_or(Errno::Io)?;
    Ok((helper, channel, device))
}

/// Why this machine cannot run programs, if it cannot. That is found out once.
pub async fn refusal() -> Option<Error> {
    static REFUSAL: OnceCell<Option<Error>> = OnceCell::const_new();
    let probe = async {
        let (_helper, channel, _device) = start_helper(&Plan::Probe).await?;
        expect_event(&channel).await
    };
    REFUSAL.get_or_init(async || probe.await.err()).await.clone()
}

struct MountsScript {
    files: Arc<dyn ScriptFiles>,
    views: Vec<CustomView>,
}

impl Script for MountsScript {
    fn may_queue(&self, path: &str) -> bool {
        self.files.may_queue(path)
    }

    fn views(&self) -> Vec<CustomView> {
        self.views.clone()
    }

    fn fail(&self, error: Error) {
        self.files.fail(error);
    }
}

/// What only the end of a sandbox needs.
struct Parts {
    helper: Child,
    stop: oneshot::Sender<()>,
    mount: JoinHandle<Result<()>>,
    /// The proxy and the forwarded ports.
    _listeners: JoinSet<()>,
}

/// How a sandbox has ended.
#[derive(Default)]
pub(super) struct Ending {
    /// How many processes were still running.
    pub(super) left: usize,
    pub(super) excess: Option<Excess>,
}

pub(super) struct Sandbox {
    channel: Mutex<Channel>,
    pub(super) mount: Control,
    pub(super) proxy_port: u16,
    files: Arc<dyn ScriptFiles>,
    /// The script's edition when the mount last forgot what it knew.
    edition: tokio::sync::Mutex<u64>,
    last_id: AtomicU64,
    parts: Mutex<Option<Parts>>,
}

fn mount_options(around: &Surroundings, host: &Host) -> Options {
    let mounts = around.info.mounts.iter().map(|mount| mount.prefix.as_str());
    let mut anchors: Vec<_> =
        mounts.chain(host::OWN).map(|it| (it.to_owned(), Kind::Directory)).collect();
    for graft in host.grafts.iter().filter(|graft| !graft.at.starts_with("/etc")) {
        let kind = if graft.is_directory { Kind::Directory } else { Kind::File };
        anchors.push((graft.at.to_string_lossy().into_owned(), kind));
    }
    let script = MountsScript { files: around.files.clone(), views: around.views.clone() };
    let disk = around.budget.limits().scratch;
    Options { memory: MOUNT_MEMORY, disk, script: Some(Arc::new(script)), anchors }
}

impl Sandbox {
    /// Starts one whose processes may have this much memory together.
    pub(super) async fn start(
        around: &Surroundings,
        host: &Host,
        memory: u64,
    ) -> Result<Arc<Self>> {
        let info = &around.info;
        host::check_prefixes(info.mounts.iter().map(|mount| mount.prefix.as_str()))?;
        let forwarded = Guard(&info.allowed_hosts).loopback_ports();
        let may_run = |mount: &mirage_types::MountInfo| {
            mount.mode == Mode::Exec || (mount.prefix == "/tmp" && mount.mode == Mode::Write)
        };
        let layout = Layout {
            mounts: info.mounts.iter().map(|it| (it.prefix.clone(), may_run(it))).collect(),
            grafts: host.grafts.clone(),
            masks: host.masks(),
            ports: forwarded.iter().map(|(_, port)| *port).chain([0]).collect(),
            memory,
            processes: around.budget.limits().processes,
        };
        let edition = around.files.edition();
        let (helper, channel, device) = start_helper(&Plan::Sandbox(layout)).await?;
        let options = mount_options(around, host);
        let mount = Mount::on_device(&around.files.workspace(), info.clone(), device, "", options)?;
        let control = mount.control();
        let (stop, stopped) = oneshot::channel();
        let mount = tokio::spawn(mount.serve(async { drop(stopped.await) }));

        let mut sockets = expect_event(&channel).await?.1;
        let listener = TcpListener::from(sockets.pop().ok_or(Errno::Io)?);
        let proxy_port = listener.local_addr()?.port();
        let proxy = Proxy::new(info.allowed_hosts.clone(), control.clone());
        let mut listeners = JoinSet::new();
        listeners.spawn(proxy.clone().serve(listener, None));
        for (socket, target) in sockets.into_iter().zip(forwarded) {
            listeners.spawn(proxy.clone().serve(socket.into(), Some(target)));
        }
        Ok(Arc::new(Self {
            channel: Mutex::new(channel),
            mount: control,
            proxy_port,
            files: around.files.clone(),
            edition: edition.into(),
            last_id: AtomicU64::new(0),
            parts: Mutex::new(Some(Parts { helper, stop, mount, _listeners: listeners })),
        }))
    }

    pub(super) fn next_id(&self) -> u64 {
        self.last_id.fetch_add(1, Relaxed)
    }

    /// Sends a request that has no answer.
    pub(super) fn tell(&self, request: &Request) -> io::Result<()> {
        self.channel.lock().send(request, &[])
    }

    /// Sends a request with these descriptors, and gives the channel of its answer.
    pub(super) fn ask(&self, request: &Request, more: &[BorrowedFd<'_>]) -> io::Result<Channel> {
        let (answers, theirs) = Channel::pair()?;
        self.channel.lock().send(request, &[&[theirs.as_fd()], more].concat())?;
        Ok(answers)
    }

    /// Sees to it that programs find what the script itself has changed so far.
    pub(super) async fn catch_up(&self) {
        let mut seen = self.edition.lock().await;
        let edition = self.files.edition();
        if *seen != edition {
            let mount = self.mount.clone();
            spawn_blocking(move || mount.forget()).await.ok();
            *seen = edition;
        }
    }

    /// A connection to a port of its loopback, if a program listens there.
    pub(super) async fn connect(&self, port: u16) -> Option<TcpStream> {
        let answers = self.ask(&Request::Connect { port }, &[]).ok()?;
        expect_event(&answers).await.ok()?.1.pop().map(TcpStream::from)
    }

    /// Kills what still runs, and stages all that has been written.
    pub(super) async fn stop(&self) -> Result<Ending> {
        let Some(Parts { helper, stop, mount, .. }) = self.parts.lock().take() else {
            return Ok(Ending::default());
        };
        self.mount.cut_off();
        let mut ending = Ending::default();
        if let Ok(answers) = self.ask(&Request::Stop, &[])
            && let Ok((Event::Stopped { left, excess }, _)) = expect_event(&answers).await
        {
            ending = Ending { left, excess };
        }
        // That kills it, and with it whatever has not answered.
        drop(helper);
        drop(stop);
        mount.await.map_err(|error| Errno::Io.because(error))??;
        Ok(ending)
    }
}
