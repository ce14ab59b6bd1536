//! Directories, links and partial writes, against the same calls on this machine's filesystem.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, Write},
    os::unix::fs::{FileExt, symlink},
    path::Path,
};

use fastrand::Rng;
use futures::TryStreamExt;
use mirage_sdk::{Attributes, Error, Follow, Kind, Position, Resolution, Workspace};

use crate::rig::{Rig, read, seeds, sync, write};

const STEPS: usize = 120;

/// `a.b` sorts between `a` and `a/`.
const NAMES: [&str; 3] = ["a", "a.b", "c"];

type Tree = BTreeMap<String, String>;

fn name(rng: &mut Rng) -> String {
    (0..rng.choice([1, 1, 2, 2, 3]).unwrap())
        .map(|_| rng.choice(NAMES).unwrap())
        .collect::<Vec<_>>()
        .join("/")
}

fn host_tree(root: &Path, directory: &str, tree: &mut Tree) {
    for entry in fs::read_dir(root.join(directory)).unwrap().map(Result::unwrap) {
        let path = mirage_sdk::path::join(directory, entry.file_name().to_str().unwrap());
        let kind = entry.file_type().unwrap();
        if kind.is_dir() {
            host_tree(root, &path, tree);
            tree.insert(path + "/", String::new());
        } else if kind.is_symlink() {
            tree.insert(path, format!("-> {}", fs::read_link(entry.path()).unwrap().display()));
        } else {
            tree.insert(path, fs::read_to_string(entry.path()).unwrap());
        }
    }
}

fn on_host(root: &Path) -> Vec<(String, String)> {
    let mut tree = Tree::new();
    host_tree(root, "", &mut tree);
    tree.into_iter().collect()
}

/// In the order of the walk, which must be the order of the names.
async fn in_workspace(workspace: &Workspace, max_depth: Option<u32>) -> Vec<(String, String)> {
    let mut tree = Vec::new();
    for item in workspace.walk("/m", max_depth).await.unwrap().try_concat().await.unwrap() {
        let stat = item.stat.unwrap();
        tree.push(match stat.kind {
            Kind::Directory => (item.path + "/", String::new()),
            Kind::Symlink => (item.path, format!("-> {}", stat.target.unwrap())),
            _ => (item.path.clone(), read(workspace, &format!("/m/{}", item.path)).await.unwrap()),
        });
    }
    tree
}

/// Does one random thing to both, and gives their answers.
async fn act(
    rng: &mut Rng,
    workspace: &Workspace,
    twin: &Path,
    log: &mut String,
) -> (mirage_sdk::Result<()>, io::Result<()>) {
    let first = name(rng);
    let second = name(rng);
    let number = rng.u64(..12);
    let path = format!("/m/{first}");
    let host = twin.join(&first);
    let text = rng.u32(..).to_string();
    let actions = [
        "write",
        "append",
        "overwrite",
        "resize",
        "mkdir",
        "mkdir",
        "mkdir -p",
        "rm",
        "rm -r",
        "mv",
        "mv",
        "mv",
        "ln -s",
    ];
    let action = rng.choice(actions).unwrap();
    *log += &format!("{action} {first} {second} {number}\n");
    let open = |append| {
        File::options().write(true).create(true).truncate(false).append(append).open(&host)
    };
    let is_directory = fs::symlink_metadata(&host).is_ok_and(|found| found.is_dir());
    match action {
        "write" => (write(workspace, &path, &text, Position::Replace).await, fs::write(host, text)),
        "append" => (
            write(workspace, &path, &text, Position::Append).await,
            open(true).and_then(|mut file| write!(file, "{text}")),
        ),
        "overwrite" => (
            write(workspace, &path, &text, Position::At(number)).await,
            open(false).and_then(|file| file.write_all_at(text.as_bytes(), number)),
        ),
        "resize" => (
            workspace
                .set_attributes(
                    &path,
                    Follow::Yes,
                    Attributes { size: Some(number), ..Attributes::default() },
                )
                .await,
            File::options().write(true).open(host).and_then(|file| file.set_len(number)),
        ),
        "mkdir" => (workspace.mkdir(&path, 0o755, false).await, fs::create_dir(host)),
        "mkdir -p" => (workspace.mkdir(&path, 0o755, true).await, fs::create_dir_all(host)),
        "rm" => (
            workspace.remove(&path, false).await,
            if is_directory { fs::remove_dir(host) } else { fs::remove_file(host) },
        ),
        "rm -r" => (
            workspace.remove(&path, true).await,
            if is_directory { fs::remove_dir_all(host) } else { fs::remove_file(host) },
        ),
        "mv" => (
            workspace.rename(&path, &format!("/m/{second}")).await,
            fs::rename(host, twin.join(second)),
        ),
        // A target has no `..`, so that nothing leads out of the twin.
        _ => (workspace.symlink(&second, &path).await, symlink(second, host)),
    }
}

#[cfg(target_os = "linux")]
crate::rig::on_both_databases!(a_workspace_and_its_syncs_agree_with_linux);

#[cfg(target_os = "linux")]
async fn a_workspace_and_its_syncs_agree_with_linux(postgres: Option<&mirage_tests::Postgres>) {
    for seed in seeds(postgres) {
        let rig = Rig::new(postgres).await;
        let mut rng = Rng::with_seed(seed);
        let mut log = format!("seed {seed}\n");
        let workspace = rig.client.workspace("w0");
        let twin = rig.host("twin");
        fs::create_dir(&twin).unwrap();
        for _ in 0..STEPS {
            let (ours, linux) = act(&mut rng, &workspace, &twin, &mut log).await;
            assert_eq!(
                ours.map_err(|error| error.errno()),
                linux.map_err(|error| Error::from(error).errno()),
                "{log}"
            );
            let mut expected = on_host(&twin);
            let depth = rng.choice([None, None, Some(1), Some(2)]).unwrap();
            if rng.u8(..12) == 0 {
                log += "sync\n";
                assert_eq!(sync(&workspace, Resolution::Report).await, [], "{log}");
                assert_eq!(on_host(&rig.host("m")), expected, "{log}");
                assert_eq!(workspace.status(Vec::new()).await.unwrap(), [], "{log}");
                rig.client.collect().await.unwrap();
            }
            expected.retain(|(path, _)| {
                depth.is_none_or(|depth| path.split_terminator('/').count() <= depth as usize)
            });
            assert_eq!(in_workspace(&workspace, depth).await, expected, "{log}");
        }
    }
}
