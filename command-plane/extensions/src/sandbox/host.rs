//! What a sandbox shows of this machine: the system's directories and the operator's toolchains.

use std::{
    collections::BTreeSet,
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
    for directory in given.into_iter().filter(|given| given.starts_with('/')).chain(SYSTEM_PATH) {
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
pub fn check_prefixes<'a>(prefixes: impl Iterator<Item = &'a str>) -> Result<()> {
    let taken: Vec<PathBuf> = system().chain(OWN.map(PathBuf::from)).collect();
    for prefix in prefixes {
        let mount = Path::new(prefix);
        if taken.iter().any(|path| path.starts_with(mount) || mount.starts_with(path)) {
            return Err(Errno::Invalid.because(format_args!(
                "programs need {prefix} for the system's own files: mount that source at another prefix"
            )));
        }
    }
    Ok(())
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

/// The part of this machine that one sandbox shows.
pub(super) struct Host {
    /// None lies within another.
    pub(super) grafts: Vec<Graft>,
    /// The real paths within the grafts that stay hidden.
    hidden: Vec<PathBuf>,
}

fn real_path(path: &Path) -> Option<PathBuf> {
    path.canonicalize().ok()
}

/// The real paths of the directories that a workspace mounts.
fn mounted_directories(mounts: &[MountInfo]) -> Vec<PathBuf> {
    let sources = mounts.iter().filter_map(|mount| mount.source.strip_prefix("local:"));
    sources.filter_map(|source| real_path(source.as_ref())).collect()
}

/// The system's paths, the wanted ones, and what the wanted programs need in order to run.
fn paths_to_show(wanted: &Wanted, mounted: &[PathBuf]) -> BTreeSet<PathBuf> {
    let mut toolchains = Toolchains::new(system(), mounted);
    for directory in &wanted.directories {
        toolchains.add_directory(directory);
    }
    for program in &wanted.programs {
        toolchains.add_program(program);
    }
    let mut paths = toolchains.shown;
    paths.extend(wanted.readable.iter().cloned());
    paths
}

/// The grafts that show `paths`, but nothing that is `private` and nothing in place of a mount.
fn grafts_for(paths: BTreeSet<PathBuf>, mounts: &[MountInfo], private: &[PathBuf]) -> Vec<Graft> {
    let mut grafts = Vec::new();
    for at in paths {
        let Some(source) = real_path(&at) else { continue };
        if private.iter().any(|secret| source.starts_with(secret)) {
            continue;
        }
        let is_directory = source.is_dir();
        // A link in /etc may lead anywhere, and only its own name is needed.
        if !at.starts_with("/etc") {
            grafts.push(Graft { at: source.clone(), source: source.clone(), is_directory });
        }
        grafts.push(Graft { at, source, is_directory });
    }
    grafts.retain(|graft| !yields_to_workspace(graft, mounts));
    grafts.sort();
    grafts.dedup_by(|later, earlier| later.at.starts_with(&earlier.at));
    grafts
}

/// Whether a real path is itself one of the system's, or one that was asked for as readable.
fn is_asked_for(real: &Path, wanted: &Wanted) -> bool {
    let mut asked = system().chain(wanted.readable.iter().cloned());
    asked.any(|path| real_path(&path).as_deref() == Some(real))
}

impl Host {
    pub(super) fn find(wanted: &Wanted, mounts: &[MountInfo], private: &[PathBuf]) -> Self {
        let mounted = mounted_directories(mounts);
        let mut private: Vec<_> = private.iter().filter_map(|path| real_path(path)).collect();
        private.extend(["/proc".into(), "/dev".into(), "/sys".into()]);
        let grafts = grafts_for(paths_to_show(wanted, &mounted), mounts, &private);

        let is_within_graft =
            |path: &PathBuf| grafts.iter().any(|graft| path.starts_with(&graft.source));
        let mut hidden: Vec<_> = private.into_iter().filter(is_within_graft).collect();
        // A mounted directory has rules, which only the workspace's view of it obeys.
        for directory in mounted {
            if is_within_graft(&directory) && !is_asked_for(&directory, wanted) {
                hidden.push(directory);
            }
        }
        Self { grafts, hidden }
    }

    /// The paths in a sandbox that must be covered.
    pub(super) fn masks(&self) -> Vec<PathBuf> {
        let mut masks = Vec::new();
        for graft in &self.grafts {
            for hidden in &self.hidden {
                if let Ok(within) = hidden.strip_prefix(&graft.source) {
                    // Taking the path apart drops the slash that joining an empty path leaves.
                    masks.push(graft.at.join(within).components().collect::<PathBuf>());
                }
            }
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
        if !self.grafts.iter().any(|graft| path.starts_with(&graft.at)) {
            return None;
        }
        fs::canonicalize(path).ok().filter(|real| self.shows(real))
    }
}

/// Whether the workspace has its own files where a graft would be. Those win, unless they could not run.
fn yields_to_workspace(graft: &Graft, mounts: &[MountInfo]) -> bool {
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
