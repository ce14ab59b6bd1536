//! Confining a process with Landlock and seccomp. Neither needs a privilege or a namespace, so both
//! work in a container.

use std::{
    io,
    os::fd::{AsRawFd, OwnedFd},
    path::PathBuf,
};

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr,
    RulesetError, Scope, path_beneath_rules,
};
use mirage_types::{Errno, Result};
use seccompiler::BpfProgram;

use super::{
    calls::{filters, sandbox_filters},
    readable::readable,
};

/// Linux 6.2. Before it, a file that may only be read can still be truncated.
const NEEDED: ABI = ABI::V3;

/// `_LINUX_CAPABILITY_VERSION_3`, for the header of `capset`.
const CAPABILITY_VERSION: u32 = 0x2008_0522;

/// All that a new process needs to confine itself.
pub(crate) struct Confinement {
    /// A sandbox does without, where the kernel has no Landlock.
    rules: Option<OwnedFd>,
    filters: Vec<BpfProgram>,
}

fn strict() -> Ruleset {
    Ruleset::default().set_compatibility(CompatLevel::HardRequirement)
}

fn rules(
    writable: &[PathBuf],
    readable: &[PathBuf],
    scopes_signals: bool,
) -> Result<Option<OwnedFd>, RulesetError> {
    let all = AccessFs::from_all(NEEDED);
    let mut ruleset = strict().handle_access(all)?;
    if scopes_signals {
        ruleset = ruleset.scope(Scope::Signal)?;
    }
    let own = all & !(AccessFs::MakeChar | AccessFs::MakeBlock | AccessFs::MakeSock);
    let created = ruleset
        .create()?
        .add_rules(path_beneath_rules(writable, own))?
        .add_rules(path_beneath_rules(["/dev/null"], all))?
        .add_rules(path_beneath_rules(readable, AccessFs::from_read(NEEDED)))?;
    Ok(created.into())
}

fn checked(result: libc::c_long) -> io::Result<()> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

impl Confinement {
    /// Lets a program change `writable`, and read the system's files and `more`, but not `private`.
    pub(super) fn new(writable: &[PathBuf], more: &[PathBuf], private: &[PathBuf]) -> Result<Self> {
        let refusal = |cause: &dyn std::fmt::Display| {
            Errno::Unsupported.because(format_args!(
                "cannot confine the program ({cause}): that takes Linux 6.2 with Landlock on, unless the command is added as unconfined"
            ))
        };
        let scopes_signals = strict().scope(Scope::Signal).is_ok();
        let rules = rules(writable, &readable(more, private), scopes_signals);
        let Some(rules) = rules.map_err(|error| refusal(&error))? else {
            return Err(refusal(&"no Landlock"));
        };
        let filters = filters(scopes_signals).map_err(|error| refusal(&error))?;
        Ok(Self { rules: Some(rules), filters })
    }

    /// For a process in a sandbox, whose mounts already say what it reaches. This keeps those as they are.
    pub(crate) fn for_sandbox() -> Result<Self> {
        let rules = || -> Result<Option<OwnedFd>, RulesetError> {
            let all = AccessFs::from_all(NEEDED);
            let own = all & !(AccessFs::MakeChar | AccessFs::MakeBlock);
            let ruleset = Ruleset::default().handle_access(all)?.create()?;
            Ok(ruleset.add_rules(path_beneath_rules(["/"], own))?.into())
        };
        Ok(Self {
            rules: rules().map_err(|error| Errno::Unsupported.because(error))?,
            filters: sandbox_filters().map_err(|error| Errno::Unsupported.because(error))?,
        })
    }

    /// Confines this process for good. It runs between `fork` and `exec`, so it does not allocate.
    #[allow(unsafe_code)]
    pub(crate) fn enter(&self) -> io::Result<()> {
        // The process id 0 means this process, and every set of capabilities is empty.
        let mut header = [CAPABILITY_VERSION, 0];
        let capabilities = [0_u32; 6];
        let one: libc::c_ulong = 1;
        let zero: libc::c_ulong = 0;
        // SAFETY: the two pointers are to arrays with the layouts that `capset` takes, and outlive
        // it. The other calls take only numbers.
        unsafe {
            // Whatever the server inherited must not stay open.
            checked(libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC))?;
            // With this, not even root gets its capabilities back from `exec`.
            checked(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, one, zero, zero, zero).into())?;
            checked(libc::syscall(libc::SYS_capset, header.as_mut_ptr(), capabilities.as_ptr()))?;
            if let Some(rules) = &self.rules {
                checked(libc::syscall(libc::SYS_landlock_restrict_self, rules.as_raw_fd(), 0))?;
            }
        }
        for filter in &self.filters {
            seccompiler::apply_filter(filter).map_err(|_| io::Error::last_os_error())?;
        }
        Ok(())
    }
}
