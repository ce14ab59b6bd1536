//! What a sandbox shows of this machine: the system's directories and the operator's toolchains.

use std::{
    env, fs,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use mirage_types::{Errno, Mode, MountInfo, Programs, Result};

use super::{plan::Graft, toolchains::Toolchains};
use crate::local::system_files;

/// What programs need of `/etc` besides what [`system_files`] has. None of it is secret.
const MORE_SETTINGS: [&str; 12] = [
    "/etc/alternatives",
    "/etc/ca-certificates",
    "/etc/debian_version",
    "/etc/matplotlibrc",
    "/etc/os-release",
    "/etc/pki/ca-trust",
    "/etc/pki/tls/certs",
    "/etc/protocols",
    "/etc/R",
    "/etc/services",
    "/etc/ssl/certs",
    "/etc/terminfo",
];

/// The directories that a sandbox fills by itself.
pub(super) const OWN: [&str; 3] = ["/dev", "/etc", "/proc"];

const SYSTEM_PATH: [&str; 3] = ["/usr/local/bin", "/usr/bin", "/bin"];

/// The directories in which programs are looked for.
pub(super) fn search_path(programs: &Programs) -> Vec<String> {
    let own = env::var("PATH").unwrap_or_default();
    let mut given: Vec<&str> = programs.path.iter().map(String::as_str).collect();
    if given.is_empty() {
        given = own.split(':').collect();
    }
    let mut directories = Vec::new();
    for directory in given.into_iter().filter(|it| it.starts_with('/')).chain(SYSTEM_PATH) {
        let directory = mirage_types::path::normalize(directory);
        if !directories.contains(&directory) {
            directories.push(directory);
        }
    }
    directories
}

/// The system's files, as they were at the first call.
fn system() -> impl Iterator<Item = PathBuf> {
    static FOUND: LazyLock<Vec<PathBuf>> = LazyLock::new(|| find_system().collect());
    FOUND.iter().cloned()
}

fn find_system() -> impl Iterator<Item = PathBuf> {
    // The shell's clock is on UTC, and a sandbox has its own devices.
    let is_wanted = |path: &PathBuf| {
        !path.starts_with("/dev") && !path.ends_with("localtime") && !path.ends_with("timezone")
    };
    system_files()
        .filter(is_wanted)
        .chain(MORE_SETTINGS.map(PathBuf::from))
        .filter(|path| path.exists())
}

/// Refuses a workspace that has a mount where programs must find the system's files.
pub fn check_prefixes<'a>(mut prefixes: impl Iterator<Item = &'a str>) -> Result<()> {
    let taken: Vec<PathBuf> = system().chain(OWN.map(PathBuf::from)).collect();
    let is_in_the_way = |prefix: &&str| {
        let prefix = Path::new(prefix);
        taken.iter().any(|it| it.starts_with(prefix) || prefix.starts_with(it))
    };
    match prefixes.find(is_in_the_way) {
        Some(prefix) => Err(Errno::Invalid.because(format_args!(
            "programs need {prefix} for the system's own files: mount that source at another prefix"
        ))),
        None => Ok(()),
    }
}

/// What one sandbox is to show, beside the system.
#[derive(Default)]
pub(super) struct Wanted {
    /// Directories of programs.
    pub(super) directories: Vec<PathBuf>,
    /// Programs that are named by their paths.
    pub(super) programs: Vec<PathBuf>,
    /// Anything else.
    pub(super) readable: Vec<PathBuf>,
}

pub(super) struct Host {
    /// None lies within another.
    pub(super) grafts: Vec<Graft>,
    /// The real paths within those that stay hidden.
    hidden: Vec<PathBuf>,
}

impl Host {
    pub(super) fn find(wanted: &Wanted, mounts: &[MountInfo], private: &[PathBuf]) -> Self {
        let real = |path: &Path| path.canonicalize().ok();
        let sources = mounts.iter().filter_map(|mount| mount.source.strip_prefix("local:"));
        let sources: Vec<_> = sources.filter_map(|it| real(it.as_ref())).collect();
        let mut private: Vec<_> = private.iter().filter_map(|it| real(it)).collect();
        private.extend(["/proc".into(), "/dev".into(), "/sys".into()]);

        let mut toolchains = Toolchains::new(system(), &sources);
        wanted.directories.iter().for_each(|it| toolchains.add_directory(it));
        wanted.programs.iter().for_each(|it| toolchains.add_program(it));
        toolchains.shown.extend(wanted.readable.iter().cloned());

        let mut grafts = Vec::new();
        for at in toolchains.shown {
            let Some(source) = real(&at) else { continue };
            if private.iter().any(|it| source.starts_with(it)) {
                continue;
            }
            let is_directory = source.is_dir();
            // A link in /etc may lead anywhere, and only its own name is needed.
            if !at.starts_with("/etc") {
                grafts.push(Graft { at: source.clone(), source: source.clone(), is_directory });
            }
            grafts.push(Graft { at, source, is_directory });
        }
        grafts.retain(|graft| !is_workspaces(graft, mounts));
        grafts.sort();
        grafts.dedup_by(|later, earlier| later.at.starts_with(&earlier.at));

        // A mounted directory has rules, which only the workspace's view of it obeys.
        let is_within_graft = |path: &PathBuf| grafts.iter().any(|it| path.starts_with(&it.source));
        let is_asked_for = |path: &PathBuf| {
            system()
                .chain(wanted.readable.iter().cloned())
                .any(|it| real(&it).as_ref() == Some(path))
        };
        let mut hidden: Vec<_> = private.into_iter().filter(is_within_graft).collect();
        hidden.extend(sources.into_iter().filter(|it| is_within_graft(it) && !is_asked_for(it)));
        Self { grafts, hidden }
    }

    /// The paths in a sandbox that must be covered.
    pub(super) fn masks(&self) -> Vec<PathBuf> {
        let mut masks = Vec::new();
        for graft in &self.grafts {
            let within = self.hidden.iter().filter_map(|it| it.strip_prefix(&graft.source).ok());
            masks.extend(within.map(|rest| graft.at.join(rest).components().collect::<PathBuf>()));
        }
        masks.sort();
        masks.dedup_by(|later, earlier| later.starts_with(earlier));
        masks
    }

    /// Whether a real path is one that programs see.
    pub(super) fn shows(&self, real: &Path) -> bool {
        self.grafts.iter().any(|graft| real.starts_with(&graft.source))
            && !self.hidden.iter().any(|hidden| real.starts_with(hidden))
    }

    /// The real path of what programs find at a normal path, if that is the host's.
    pub(super) fn resolve(&self, path: &Path) -> Option<PathBuf> {
        self.grafts.iter().find(|graft| path.starts_with(&graft.at))?;
        fs::canonicalize(path).ok().filter(|real| self.shows(real))
    }
}

/// Whether the workspace has its own files where a graft would be. Those win, unless they could not run.
fn is_workspaces(graft: &Graft, mounts: &[MountInfo]) -> bool {
    mounts.iter().any(|mount| {
        let prefix = Path::new(&mount.prefix);
        let is_source = mount.mode == Mode::Exec && mount.source != "memory";
        prefix.starts_with(&graft.at) || (is_source && graft.at.starts_with(prefix))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mount(prefix: &str, source: &Path) -> MountInfo {
        MountInfo {
            prefix: prefix.to_owned(),
            source: format!("local:{}", source.display()),
            mode: Mode::Write,
            consistency: Default::default(),
            previews: false,
            encoding: None,
        }
    }

    #[test]
    fn what_is_private_or_mounted_is_covered_within_a_shown_directory() {
        let temporary = tempfile::tempdir().unwrap();
        let top = temporary.path().canonicalize().unwrap();
        for name in ["tools/state", "tools/project", "tools/other", "secret"] {
            fs::create_dir_all(top.join(name)).unwrap();
        }
        std::os::unix::fs::symlink(top.join("secret"), top.join("tools/link")).unwrap();
        let wanted = Wanted { readable: vec![top.join("tools")], ..Wanted::default() };
        let mounts = [mount("/p", &top.join("tools/project"))];
        let host = Host::find(&wanted, &mounts, &[top.join("tools/state")]);
        assert_eq!(host.masks(), [top.join("tools/project"), top.join("tools/state")]);
        assert!(host.resolve(&top.join("tools/other")).is_some());
        for name in ["tools/state", "tools/project", "tools/link", "secret"] {
            assert_eq!(host.resolve(&top.join(name)), None, "{name}");
        }
    }

    #[test]
    fn a_mount_may_not_cover_the_system() {
        for prefix in ["/", "/usr", "/etc/app", "/usr/bin/tools"] {
            assert!(check_prefixes([prefix].into_iter()).is_err(), "{prefix}");
        }
        assert!(check_prefixes(["/usr/src/app"].into_iter()).is_ok());
    }
}
