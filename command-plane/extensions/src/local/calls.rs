//! The system calls of a confined program.
//!
//! Only those listed here exist for it, so a call that a later kernel adds opens no hole. The rest
//! give `ENOSYS`, on which libraries fall back. Landlock decides which files the listed ones reach.

use std::collections::BTreeMap;

use libc::*;
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition,
    SeccompFilter, SeccompRule, sock_filter as Instruction,
};

#[rustfmt::skip]
const ALLOWED: &[c_long] = &[
    // Descriptors.
    SYS_read, SYS_write, SYS_readv, SYS_writev, SYS_pread64, SYS_pwrite64, SYS_preadv, SYS_pwritev,
    SYS_preadv2, SYS_pwritev2, SYS_lseek, SYS_close, SYS_close_range, SYS_dup, SYS_dup3, SYS_pipe2,
    SYS_splice, SYS_tee, SYS_copy_file_range, SYS_flock, SYS_fsync, SYS_fdatasync, SYS_ftruncate,
    SYS_ppoll, SYS_pselect6, SYS_epoll_create1, SYS_epoll_ctl, SYS_epoll_pwait, SYS_epoll_pwait2,
    SYS_eventfd2, SYS_signalfd4, SYS_timerfd_create, SYS_timerfd_settime, SYS_timerfd_gettime,
    // Names.
    SYS_openat, SYS_openat2, SYS_fstat, SYS_newfstatat, SYS_statx, SYS_statfs, SYS_fstatfs,
    SYS_faccessat, SYS_faccessat2, SYS_getdents64, SYS_getcwd, SYS_chdir, SYS_fchdir, SYS_mkdirat,
    SYS_mknodat, SYS_unlinkat, SYS_renameat2, SYS_linkat, SYS_symlinkat, SYS_readlinkat,
    SYS_truncate, SYS_umask,
    // Memory.
    SYS_brk, SYS_mmap, SYS_munmap, SYS_mremap, SYS_mprotect, SYS_madvise, SYS_msync, SYS_membarrier,
    SYS_get_mempolicy,
    // Processes and threads.
    SYS_execve, SYS_execveat, SYS_exit, SYS_exit_group, SYS_wait4, SYS_waitid, SYS_futex, SYS_rseq,
    SYS_set_tid_address, SYS_set_robust_list, SYS_prctl, SYS_seccomp, SYS_getpid, SYS_getppid,
    SYS_gettid, SYS_getpgid, SYS_getsid, SYS_getuid, SYS_geteuid, SYS_getgid, SYS_getegid,
    SYS_getresuid, SYS_getresgid, SYS_getgroups, SYS_setuid, SYS_setgid, SYS_setresuid,
    SYS_setresgid, SYS_capget, SYS_getpriority, SYS_getrusage, SYS_getcpu, SYS_sched_yield,
    SYS_sched_getaffinity, SYS_sched_getparam, SYS_sched_getscheduler, SYS_sched_get_priority_min,
    SYS_sched_get_priority_max,
    // Its own signals.
    SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn, SYS_rt_sigsuspend, SYS_rt_sigpending,
    SYS_rt_sigtimedwait, SYS_sigaltstack, SYS_restart_syscall,
    // Time and the machine.
    SYS_clock_gettime, SYS_clock_getres, SYS_clock_nanosleep, SYS_nanosleep, SYS_gettimeofday,
    SYS_times, SYS_getitimer, SYS_setitimer, SYS_timer_create, SYS_timer_settime, SYS_timer_gettime,
    SYS_timer_getoverrun, SYS_timer_delete, SYS_uname, SYS_sysinfo, SYS_getrandom,
    // The two ends of a `socketpair`.
    SYS_sendto, SYS_recvfrom, SYS_sendmsg, SYS_recvmsg, SYS_shutdown, SYS_getsockopt,
    SYS_setsockopt, SYS_getsockname, SYS_getpeername,
];

/// Older calls of the same kinds.
#[cfg(target_arch = "x86_64")]
#[rustfmt::skip]
const LEGACY: &[c_long] = &[
    SYS_open, SYS_creat, SYS_stat, SYS_lstat, SYS_access, SYS_getdents, SYS_mkdir, SYS_rmdir,
    SYS_mknod, SYS_unlink, SYS_rename, SYS_renameat, SYS_link, SYS_symlink, SYS_readlink, SYS_dup2,
    SYS_pipe, SYS_poll, SYS_select, SYS_epoll_create, SYS_epoll_wait, SYS_eventfd, SYS_fork,
    SYS_vfork, SYS_getpgrp, SYS_arch_prctl, SYS_pause, SYS_alarm, SYS_time, SYS_getrlimit,
    SYS_setrlimit, SYS_sendfile, SYS_fadvise64,
];
/// `renameat`, `sendfile`, `getrlimit`, `setrlimit` and `fadvise64`, which libc does not always name.
#[cfg(target_arch = "aarch64")]
const LEGACY: &[c_long] = &[38, 71, 163, 164, 223];

/// Landlock does not govern modes, owners and times, so these could change any file of the server's
/// user. But `gzip`, `tar` and `cp` fail if they do, so they succeed and change nothing.
#[cfg(target_arch = "x86_64")]
#[rustfmt::skip]
const IGNORED: &[c_long] = &[
    SYS_fchmod, SYS_fchmodat, SYS_fchown, SYS_fchownat, SYS_utimensat, SYS_chmod, SYS_chown,
    SYS_lchown, SYS_utime, SYS_utimes, SYS_futimesat,
];
#[cfg(target_arch = "aarch64")]
const IGNORED: &[c_long] = &[SYS_fchmod, SYS_fchmodat, SYS_fchown, SYS_fchownat, SYS_utimensat];

/// As on a filesystem without extended attributes.
#[rustfmt::skip]
const UNSUPPORTED: &[c_long] = &[
    SYS_getxattr, SYS_lgetxattr, SYS_fgetxattr, SYS_listxattr, SYS_llistxattr, SYS_flistxattr,
    SYS_setxattr, SYS_lsetxattr, SYS_fsetxattr, SYS_removexattr, SYS_lremovexattr, SYS_fremovexattr,
];

/// No socket is made, and no process leaves the group by which all of them are killed.
const FORBIDDEN: &[c_long] = &[SYS_socket, SYS_connect, SYS_bind, SYS_setsid, SYS_setpgid];

/// These are allowed only where Landlock keeps them to the program's own processes: from Linux 6.12.
const SIGNALS: &[c_long] =
    &[SYS_kill, SYS_tkill, SYS_tgkill, SYS_rt_sigqueueinfo, SYS_rt_tgsigqueueinfo];

/// What a sandbox has as well, since its mounts, its processes and its network are its own.
#[rustfmt::skip]
const IN_SANDBOX: &[c_long] = &[
    SYS_bind, SYS_connect, SYS_listen, SYS_accept, SYS_accept4, SYS_socketpair, SYS_sendmmsg,
    SYS_recvmmsg, SYS_setsid, SYS_setpgid, SYS_fcntl, SYS_prlimit64, SYS_setpriority,
    SYS_sched_setaffinity, SYS_sched_setscheduler, SYS_pidfd_open, SYS_pidfd_send_signal,
    SYS_inotify_init1, SYS_inotify_add_watch, SYS_inotify_rm_watch, SYS_mincore, SYS_mlock,
    SYS_munlock, SYS_syncfs, SYS_fallocate, SYS_setreuid, SYS_setregid, FCHMODAT2,
];

/// Every file of a workspace is its user's, so in a sandbox these succeed and change nothing.
#[cfg(target_arch = "x86_64")]
const OWNERS: &[c_long] = &[SYS_fchown, SYS_fchownat, SYS_chown, SYS_lchown];
#[cfg(target_arch = "aarch64")]
const OWNERS: &[c_long] = &[SYS_fchown, SYS_fchownat];

/// libc does not name it on every architecture.
const FCHMODAT2: c_long = 452;

const F_SETOWN_EX: c_int = 15;

/// The bits of a socket's type that are not flags.
const SOCK_TYPE_MASK: u64 = 0xf;

fn argument(index: u8, test: SeccompCmpOp, value: u64) -> Result<SeccompCondition, BackendError> {
    SeccompCondition::new(index, SeccompCmpArgLen::Dword, test, value)
}

/// The calls that are allowed with some arguments. One of a call's rules must hold.
fn guarded(scopes_signals: bool) -> Result<Vec<(c_long, Vec<SeccompRule>)>, BackendError> {
    use SeccompCmpOp::{Eq, MaskedEq, Ne};
    let rule = |index, test, value| SeccompRule::new(vec![argument(index, test, value)?]);
    // A new process may have neither a namespace of its own nor another parent.
    let escapes = CLONE_NEWUSER
        | CLONE_NEWNS
        | CLONE_NEWNET
        | CLONE_NEWPID
        | CLONE_NEWIPC
        | CLONE_NEWUTS
        | CLONE_NEWCGROUP
        | CLONE_PARENT;
    // An end of a pair of datagram sockets could send to any socket of the host.
    let pair = |kind: c_int| {
        SeccompRule::new(vec![
            argument(0, Eq, AF_UNIX as u64)?,
            argument(1, MaskedEq(SOCK_TYPE_MASK), kind as u64)?,
        ])
    };
    let requests = [TCGETS, TCGETS2, TIOCGWINSZ, FIONREAD, FIONBIO, FIOCLEX, FIONCLEX];
    // Its type differs between C libraries.
    #[allow(clippy::unnecessary_cast)]
    let requests = requests.into_iter().map(|request| rule(1, Eq, request as u64));
    // A descriptor's owner gets `SIGIO`.
    let unowned = vec![argument(1, Ne, F_SETOWN as u64)?, argument(1, Ne, F_SETOWN_EX as u64)?];
    Ok(vec![
        (SYS_clone, vec![rule(0, MaskedEq(escapes as u64), 0)?]),
        (SYS_socketpair, vec![pair(SOCK_STREAM)?, pair(SOCK_SEQPACKET)?]),
        (SYS_ioctl, requests.collect::<Result<_, _>>()?),
        (SYS_fcntl, if scopes_signals { Vec::new() } else { vec![SeccompRule::new(unowned)?] }),
        // Other modes get past the limit on a file's size.
        (SYS_fallocate, vec![rule(1, Eq, 0)?]),
        // `timeout` signals its own group, which it takes for a new one and is in fact all of the program.
        (SYS_kill, vec![rule(0, Ne, 0)?]),
        // Process 0 is the caller.
        (SYS_prlimit64, vec![rule(0, Eq, 0)?]),
        (SYS_sched_setaffinity, vec![rule(0, Eq, 0)?]),
    ])
}

type Rules = BTreeMap<c_long, Vec<SeccompRule>>;

/// Rules that match these calls, whatever their arguments are.
fn unconditional(calls: &[c_long]) -> Rules {
    calls.iter().map(|&call| (call, Vec::new())).collect()
}

fn compile(
    rules: Rules,
    otherwise: SeccompAction,
    action: SeccompAction,
) -> Result<BpfProgram, BackendError> {
    let architecture = std::env::consts::ARCH.try_into()?;
    SeccompFilter::new(rules, otherwise, action, architecture)?.try_into()
}

/// A filter that has these calls fail with `errno`. With 0, they succeed and do nothing.
fn answering(calls: &[c_long], errno: c_int) -> Result<BpfProgram, BackendError> {
    compile(unconditional(calls), SeccompAction::Allow, SeccompAction::Errno(errno as u32))
}

/// A filter under which any call but the `known` ones does not exist.
fn allowing_only(known: Rules) -> Result<BpfProgram, BackendError> {
    compile(known, SeccompAction::Errno(ENOSYS as u32), SeccompAction::Allow)
}

/// The filters for a program on copies. A filter has one answer for all the calls that it lists, so each
/// answer takes a filter of its own.
pub(super) fn filters(scopes_signals: bool) -> Result<Vec<BpfProgram>, BackendError> {
    let mut known =
        unconditional(&[ALLOWED, LEGACY, IGNORED, UNSUPPORTED, FORBIDDEN, SIGNALS].concat());
    known.extend(guarded(scopes_signals)?);
    Ok(vec![
        answering(IGNORED, 0)?,
        answering(UNSUPPORTED, EOPNOTSUPP)?,
        answering(&[FORBIDDEN, if scopes_signals { &[] } else { SIGNALS }].concat(), EPERM)?,
        allowing_only(known)?,
    ])
}

/// The start of a filter, which allows these calls and goes on with any other. A rule for each would make a
/// filter that takes milliseconds to load, so this compares with runs of numbers. It does not look at the
/// architecture: another filter must.
fn allowing_prefix(calls: &[c_long]) -> BpfProgram {
    let instruction = |code: u32, k: u32, jt, jf| Instruction { code: code as u16, jt, jf, k };
    let mut numbers: Vec<_> = calls.iter().map(|&call| call as u32).collect();
    numbers.sort_unstable();
    // The call's number comes first in what a filter is given.
    let mut program = vec![instruction(BPF_LD | BPF_W | BPF_ABS, 0, 0, 0)];
    for run in numbers.chunk_by(|earlier, later| later - earlier <= 1) {
        program.push(instruction(BPF_JMP | BPF_JGE | BPF_K, run[0], 0, 2));
        program.push(instruction(BPF_JMP | BPF_JGT | BPF_K, run[run.len() - 1], 1, 0));
        program.push(instruction(BPF_RET | BPF_K, SECCOMP_RET_ALLOW, 0, 0));
    }
    program
}

/// The filters for a sandbox. Its mounts answer for modes, times and extended attributes.
pub(super) fn sandbox_filters() -> Result<Vec<BpfProgram>, BackendError> {
    let mut known = Rules::from_iter(guarded(true)?);
    // A namespace does not confine every family: one of a virtual machine's sockets reaches its host.
    let family =
        |family: c_int| SeccompRule::new(vec![argument(0, SeccompCmpOp::Eq, family as u64)?]);
    let routes = SeccompRule::new(vec![
        argument(0, SeccompCmpOp::Eq, AF_NETLINK as u64)?,
        argument(2, SeccompCmpOp::Eq, NETLINK_ROUTE as u64)?,
    ])?;
    known.insert(SYS_socket, vec![family(AF_UNIX)?, family(AF_INET)?, family(AF_INET6)?, routes]);
    let mut always_allowed = [ALLOWED, LEGACY, IGNORED, UNSUPPORTED, SIGNALS, IN_SANDBOX].concat();
    always_allowed.retain(|&call| call != SYS_socket);
    Ok(vec![
        answering(OWNERS, 0)?,
        [allowing_prefix(&always_allowed), allowing_only(known)?].concat(),
    ])
}
