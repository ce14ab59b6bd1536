//! A large file of a directory is read through a lent descriptor, with the promises of any other read.

use std::{
    fs,
    io::Write,
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use mirage_tests::{Layout, Mirage, Workspace, conformance::real_bash, samples::log};

use super::journal::entries;

const SIZE: usize = 12_000_000;

/// Takes the first megabytes of the file, so that its loan has begun, and leaves the rest on descriptor 3.
const BEGIN: &str = "exec 3< /d/log; head -c 3000000 <&3 > /tmp/start";

fn with_log(mirage: &Mirage) -> (Workspace<'_>, PathBuf) {
    let file = mirage.files().write("d/log", log(SIZE));
    (mirage.mount(&["./d:/d"]), file)
}

fn has_open(process: u32, file: &Path) -> bool {
    let descriptors = fs::read_dir(format!("/proc/{process}/fd")).unwrap();
    descriptors.flatten().any(|entry| entry.path().read_link().is_ok_and(|target| target == file))
}

#[test]
fn whole_files_and_ranges_have_the_right_bytes() {
    let script = "cksum < log; tail -c 5000001 log | cksum; head -c 2000003 log | cksum
        dd if=log bs=1000 skip=70 count=900 status=none | cksum; { read -r _; head -c 400000 | cksum; cksum; } < log";
    for layout in [Layout::Embedded, Layout::Separate] {
        let mirage = Mirage::without_s3(layout);
        let (workspace, file) = with_log(&mirage);
        let expected = real_bash(file.parent().unwrap(), script).ok();
        assert_eq!(workspace.exec(&format!("cd /d; {script}")).ok(), expected);
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn the_command_plane_has_the_descriptor_only_while_it_reads() {
    let mirage = Mirage::without_s3(Layout::Separate);
    let (workspace, file) = with_log(&mirage);
    let holders = || mirage.ids().into_iter().filter(|&id| has_open(id, &file)).count();
    workspace.interleave(&[], [BEGIN, "cat <&3 > /dev/null"], || assert_eq!(holders(), 2)).ok();
    let size = file.metadata().unwrap().len();
    assert_eq!(entries(&workspace, &[]).last().unwrap()["usage"]["bytes_read"], size);
    mirage_tests::eventually("both planes have closed the file", || holders() == 0);
}

#[test]
fn a_file_that_grows_is_read_to_its_old_end() {
    let mirage = Mirage::without_s3(Layout::Separate);
    let (workspace, file) = with_log(&mirage);
    let before = workspace.exec("cksum < /d/log").ok();
    let append =
        || fs::File::options().append(true).open(&file).unwrap().write_all(b"more\n").unwrap();
    let read = workspace.interleave(&[], [BEGIN, "cat /tmp/start - <&3 | cksum"], append).ok();
    assert!(read.ends_with(&before), "{read}");
}

#[test]
fn a_file_that_is_rewritten_is_never_mixed() {
    let mirage = Mirage::without_s3(Layout::Separate);
    let (workspace, file) = with_log(&mirage);
    let rewrite = || {
        let opened = fs::File::options().write(true).open(&file).unwrap();
        opened.write_all_at(b"REWRITTEN", 10_000_000).unwrap();
    };
    let read = workspace.interleave(&[], [BEGIN, "grep -c REWRITTEN <&3"], rewrite);
    assert!(read.code == Some(2) && read.stderr.contains("changed"), "{read}");
}

#[test]
fn a_file_that_is_edited_and_grows_is_never_mixed() {
    let mirage = Mirage::without_s3(Layout::Separate);
    let (workspace, file) = with_log(&mirage);
    let edit_and_append = || {
        let opened = fs::File::options().write(true).open(&file).unwrap();
        for offset in [1_000_000, 10_000_000, opened.metadata().unwrap().len()] {
            opened.write_all_at(b"REWRITTEN", offset).unwrap();
        }
    };
    let read = workspace.interleave(&[], [BEGIN, "grep -c REWRITTEN <&3"], edit_and_append);
    assert!(read.code == Some(2) && read.stderr.contains("changed"), "{read}");
}
