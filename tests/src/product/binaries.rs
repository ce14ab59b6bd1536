//! Finding the binaries. Cargo builds only a test's own package for it, so they are built here.

use std::{
    env,
    fs::File,
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

static DIRECTORY: LazyLock<PathBuf> = LazyLock::new(|| {
    env::var_os("MIRAGE_BIN_DIR").map_or_else(build, |given| {
        // Cargo runs tests in `tests/`, but its user is at the top of the checkout.
        let top = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
        top.join(given).canonicalize().expect("MIRAGE_BIN_DIR names no directory")
    })
});

/// The path of one of the workspace's binaries, up to date and in this executable's own profile.
pub fn binary(name: &str) -> PathBuf {
    DIRECTORY.join(name)
}

fn build() -> PathBuf {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--quiet", "--workspace", "--bins"]);
    let mut directory = env::current_exe().unwrap();
    directory.pop();
    directory.pop();
    if directory.ends_with("debug") {
        // Naming a test turns on the features of dev-dependencies, as they were when this one was
        // built. Without them, every crate above one that differs would be built a second time.
        cargo.args(["--test", "all"]);
    }
    let profile = directory.file_name().unwrap().to_str().unwrap();
    cargo
        .args(["--profile", if profile == "debug" { "dev" } else { profile }])
        .arg("--target-dir")
        .arg(directory.parent().unwrap())
        .current_dir(env!("CARGO_MANIFEST_DIR"));
    // Cargo sets these for a test. Some build scripts watch them, and would run again.
    let set_by_cargo = ["CARGO_PKG_", "CARGO_MANIFEST_", "OUT_DIR"];
    for (name, _) in env::vars_os() {
        if set_by_cargo.iter().any(|start| name.to_string_lossy().starts_with(start)) {
            cargo.env_remove(name);
        }
    }
    let built = cargo.output().unwrap();
    assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
    for name in ["mirage", "mirage-data-plane", "mirage-command-plane"] {
        drop_from_page_cache(&directory.join(name));
    }
    directory
}

/// The linker leaves a program in the page cache in large pieces, and Linux maps a whole piece when one page is
/// touched. That would count tens of megabytes of code that never runs as a process's memory.
fn drop_from_page_cache(program: &Path) {
    let file = File::open(program).unwrap();
    file.sync_data().unwrap();
    #[cfg(target_os = "linux")]
    rustix::fs::fadvise(&file, 0, None, rustix::fs::Advice::DontNeed).unwrap();
}
