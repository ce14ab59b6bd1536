//! All that is stored counts, and nothing grows past its budget.

use std::{
    fs::{self, OpenOptions},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use mirage_tests::{
    Guarded, Layout, Mirage, Process, closed_endpoint, eventually, output, peak_memory,
};

fn with(variable: &str, value: &str) -> Mirage {
    Mirage::with_variables(Layout::Separate, &closed_endpoint(), &[(variable, value)])
}

#[test]
fn overwrites_in_place_hold_no_more_than_a_few_quotas() {
    let mirage = with("MIRAGE_QUOTA", "1M");
    let workspace = mirage.mount(&["memory:/m"]);
    let empty = mirage.state_size();
    workspace.exec("head -c 200000 /dev/urandom > /m/new").ok();
    workspace
        .exec("set -e; for n in {1..500}; do dd if=/m/new of=/m/f bs=200K conv=notrunc; done")
        .ok();
    assert!(mirage.state_size() < empty + (24 << 20), "{} bytes", mirage.state_size());
    workspace.exec("cmp /m/new /m/f").ok();
}

#[test]
fn a_file_that_a_dry_run_had_open_is_freed() {
    let mirage = with("MIRAGE_QUOTA", "1M");
    let workspace = mirage.mount(&["memory:/m"]);
    let fill = "head -c 700K /dev/zero > /m/f";
    workspace.exec(fill).ok();
    let remove = || drop(workspace.exec("rm /m/f").ok());
    workspace.interleave(&["--dry-run"], ["exec 3>> /m/f", ""], remove).ok();
    workspace.exec(fill).ok();
}

#[test]
fn directories_and_sessions_count_and_freeing_always_works() {
    let guarded = Guarded::start("tenants: {a: {staged_bytes: 1M}}");
    let token = guarded.token("a", &[]);
    let run = |arguments: &[&str]| guarded.cli(&token, arguments);
    run(&["mount", "memory:/m", "--name", "w"]).ok();
    assert!(run(&["exec", "w", "mkdir /m/{1..5000}"]).failed().contains("quota"));
    run(&["exec", "w", "rm -r /m/*"]).ok();
    let remember = |session| run(&["exec", "w", "--session", session, "x=$(printf %0500000d 0)"]);
    remember("one").ok();
    remember("two").ok();
    assert!(remember("three").failed().contains("quota"));
    run(&["kill", "w", "--discard"]).ok();
    run(&["mount", "memory:/m", "--name", "w"]).ok();
    remember("three").ok();
}

#[test]
#[ignore = "needs unshare, and a kernel that lets it mount a tmpfs"]
fn a_disk_that_directories_have_filled_can_be_freed() {
    let small_home = r#"mount -t tmpfs -o size=24m none "$MIRAGE_HOME" && exec "$@""#;
    let mirage =
        Mirage::wrapped(Layout::Separate, &["unshare", "-rm", "sh", "-c", small_home, "sh"]);
    let workspace = mirage.mount(&["memory:/m"]);
    let fill =
        "name=$(printf %0200d 0); for n in {1..400}; do mkdir /m/$name-$n-{1..100} || exit; done";
    assert!(workspace.exec(fill).failed().contains("No space left"));
    mirage.cli(&["gc"]).ok();
    workspace.cli("kill", &["--discard"]).ok();
    mirage.cli(&["gc"]).ok();
    mirage.mount(&["memory:/m"]).exec("mkdir /m/{1..100}").ok();
}

#[test]
fn many_large_diffs_keep_to_the_memory_budget() {
    let mirage = with("MIRAGE_WORK_MEMORY", "128M");
    mirage.files().write("d/f", "\n".repeat(8 << 20));
    let workspace = mirage.mount(&["./d@write:/d"]);
    workspace.exec("{ echo first; cat /d/f; echo last; } > /tmp/f; cp /tmp/f /d/f").ok();
    let diffs: Vec<_> = (0..8).map(|_| workspace.spawn("diff", &["--stat"])).collect();
    for diff in diffs {
        assert!(diff.output().ok().contains("1 file changed"));
    }
    let peak = peak_memory(mirage.ids()[0]).unwrap();
    assert!(peak < 400 << 20, "{peak} bytes");
}

#[test]
fn a_manifest_of_empty_items_is_refused_before_it_is_expanded() {
    let mirage = Mirage::without_s3(Layout::Separate);
    let mounts = "{},".repeat(10 << 20);
    let manifest = format!(r#"{{"format": 1, "workspace": {{"mounts": [{mounts}{{}}]}}}}"#);
    mirage.files().write("manifest.json", manifest);
    let mut tar = Command::new("tar");
    output(tar.current_dir(mirage.files().path()).args(["cf", "a.tar", "manifest.json"]), b"").ok();
    mirage.cli(&["snapshot", "import", "a.tar"]).refused("settings");
    let peak = peak_memory(mirage.ids()[0]).unwrap();
    assert!(peak < 200 << 20, "{peak} bytes");
}

#[test]
fn the_tenant_that_sits_on_the_shared_memory_gives_way() {
    let guarded = Guarded::with_variables("", &[("MIRAGE_MAX_TOTAL_MEMORY", "100M")]);
    let [greedy, modest] = ["greedy", "modest"].map(|tenant| guarded.token(tenant, &[]));
    let hold = |megabytes: u32| {
        format!("for n in {{1..{megabytes}}}; do printf -v x$n %1000000s; done; echo paused; cat")
    };
    for token in [&greedy, &modest] {
        guarded.cli(token, &["mount", "memory:/m", "--name", "w"]).ok();
    }
    let mut command = guarded.mirage.command(&["exec", "w", &hold(90)]);
    let mut sleeper = Process::spawn(command.env("MIRAGE_TOKEN", &greedy).stdin(Stdio::piped()));
    sleeper.await_line("paused");
    let job = format!("{}; unset ${{!x*}}", hold(25));
    assert_eq!(guarded.cli(&modest, &["exec", "w", &job]).ok(), "paused\n");
    eventually("the sleeper is stopped", || sleeper.has_ended());
    sleeper.output().refused("--max-total-memory");
}

fn files_of_size(directory: &Path, size: u64) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for entry in fs::read_dir(directory).unwrap().map(Result::unwrap) {
        let metadata = entry.metadata().unwrap();
        if metadata.is_dir() {
            found.extend(files_of_size(&entry.path(), size));
        } else if metadata.len() == size {
            found.push(entry.path());
        }
    }
    found
}

#[test]
fn a_damaged_blob_is_neither_read_nor_published() {
    let mirage = Mirage::without_s3(Layout::Separate);
    let original = mirage.files().write("d/original", mirage_tests::samples::noise(1, 1_234_567));
    let workspace = mirage.mount(&["./d@write:/d"]);
    workspace.exec("cp /d/original /d/copy").ok();
    let [blob] = &files_of_size(mirage.state(), 1_234_567)[..] else { panic!("no single blob") };
    OpenOptions::new().write(true).open(blob).unwrap().write_all_at(&[0; 4096], 700_000).unwrap();
    assert!(workspace.exec("cksum /d/copy").failed().contains("checksum"));
    assert!(workspace.sync().failed().contains("checksum"));
    assert!(!original.with_file_name("copy").exists());
}
