//! Installing the programs that Mirage is compared with, each once and only when it is needed.

use std::{
    env, fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
    process::Command,
};

use mirage_tests::{closed_endpoint, isolate, output};

use crate::settings::Settings;

/// Another shell for agents.
#[derive(Clone, Copy)]
pub struct Shell {
    /// Its package.
    pub name: &'static str,
    pub version: &'static str,
    /// Its file in `adapters/`. Those in Python are on PyPI, and the others on npm.
    adapter: &'static str,
    /// How many times as long as Mirage it should take.
    pub goal: Option<f64>,
}

pub const SHELLS: [Shell; 3] = [
    Shell { name: "bashkit", version: "0.20.3", adapter: "run_bashkit.py", goal: Some(2.5) },
    Shell { name: "just-bash", version: "3.6.0", adapter: "run_just_bash.cjs", goal: None },
    Shell { name: "mirage-ai", version: "0.0.7", adapter: "run_mirage_ai.py", goal: Some(20.0) },
];

/// The full path of a program on `PATH`.
///
/// Given only a name and a `PATH` of its own, `Command` forks this whole process to search for it,
/// which takes longer than some workloads do.
pub fn on_path(name: &str) -> PathBuf {
    let path = env::var_os("PATH").unwrap_or_default();
    let found = env::split_paths(&path).map(|it| it.join(name)).find(|it| it.is_file());
    found.unwrap_or_else(|| panic!("the benchmark needs '{name}' on PATH"))
}

/// A directory of the cache, which `install` fills unless it has done so before.
fn installed(settings: &Settings, name: &str, install: impl FnOnce(&Path)) -> PathBuf {
    let directory = settings.cache.join(name);
    let mark = directory.join(".installed");
    if !mark.exists() {
        eprintln!("installing into {}", directory.display());
        let _ = fs::remove_dir_all(&directory);
        fs::create_dir_all(&settings.cache).unwrap();
        install(&directory);
        fs::write(mark, "").unwrap();
    }
    directory
}

fn succeed(command: &mut Command) {
    assert!(command.status().unwrap().success(), "{command:?} failed");
}

impl Shell {
    /// Installs it, and gives a maker of its adapter's command.
    pub fn install(self, settings: &Settings) -> impl Fn(&Path) -> Command + use<> {
        let Self { name, version, adapter, .. } = self;
        let is_python = adapter.ends_with(".py");
        let directory = installed(settings, &format!("{name}-{version}"), |directory| {
            if is_python {
                succeed(Command::new(on_path("python3")).args(["-m", "venv"]).arg(directory));
                let mut pip = Command::new(directory.join("bin/pip"));
                succeed(pip.args(["install", "-q", &format!("{name}=={version}")]));
            } else {
                let mut npm = Command::new(on_path("npm"));
                npm.args(["install", "--no-audit", "--no-fund", "--ignore-scripts", "--prefix"]);
                succeed(npm.arg(directory).arg(format!("{name}@{version}")));
            }
        });
        let program = if is_python { directory.join("bin/python") } else { on_path("node") };
        let adapters = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/ratios/adapters");
        move |home| {
            let mut command = Command::new(&program);
            isolate(&mut command, home, &closed_endpoint())
                .env("NODE_PATH", directory.join("node_modules"))
                .env("NODE_OPTIONS", "--max-old-space-size=8192")
                .arg(adapters.join(adapter));
            command
        }
    }
}

/// The machine's bash and GNU tools with gawk as `awk`, and jq, rclone, s5cmd and MinIO from conda-forge.
pub struct Tools {
    bin: PathBuf,
    bash: PathBuf,
}

impl Tools {
    pub fn install(settings: &Settings) -> Self {
        let directory = installed(settings, "tools", |directory| {
            let conda = directory.join("conda");
            let bin = directory.join("bin");
            let mut create = Command::new(on_path("micromamba"));
            create.args(["create", "-q", "-y", "-c", "conda-forge", "-p"]).arg(&conda);
            succeed(create.args(["jq=1.8", "rclone", "s5cmd", "minio-server"]));
            // Only these go on PATH: what they depend on must not stand in for the system's tools.
            fs::create_dir(&bin).unwrap();
            for name in ["jq", "rclone", "s5cmd", "minio"] {
                symlink(conda.join("bin").join(name), bin.join(name)).unwrap();
            }
            symlink(on_path("gawk"), bin.join("awk")).unwrap();
        });
        Self { bin: directory.join("bin"), bash: on_path("bash") }
    }

    pub fn minio(&self) -> PathBuf {
        self.bin.join("minio")
    }

    /// `bash -c SCRIPT` in `directory`, with the S3 settings for `endpoint`.
    pub fn bash(&self, directory: &Path, endpoint: &str, script: &str) -> Command {
        let path = format!("{}:{}", self.bin.display(), env::var("PATH").unwrap());
        let mut bash = Command::new(&self.bash);
        isolate(&mut bash, directory, endpoint).envs([("PATH", &*path), ("LC_ALL", "C")]);
        bash.current_dir(directory).args(["-c", script]);
        bash
    }

    /// The builds of these packages. Not all of them know their own version.
    pub fn packages(&self, names: &[&str]) -> Vec<String> {
        let records = fs::read_dir(self.bin.with_file_name("conda/conda-meta")).unwrap();
        let stems = records.map(|it| it.unwrap().path().file_stem().unwrap().display().to_string());
        let mut found: Vec<_> =
            stems.filter(|it| names.iter().any(|name| it.starts_with(name))).collect();
        found.sort();
        found
    }

    /// The first line that each of these commands prints.
    pub fn versions(&self, commands: &[&str]) -> Vec<String> {
        let first_line = |script: &&str| {
            let text = output(&mut self.bash(&self.bin, &closed_endpoint(), script), b"").ok();
            text.lines().next().unwrap_or_default().to_owned()
        };
        commands.iter().map(first_line).collect()
    }
}
