//! What commands make of standard input.

use std::fs::File;

use mirage_tests::{Layout, Mirage, Process, closed_endpoint};

#[test]
fn tac_and_csplit_take_more_than_fits_in_memory() {
    let limit = [("MIRAGE_MAX_MEMORY", "32M")];
    let mirage = Mirage::with_variables(Layout::Embedded, &closed_endpoint(), &limit);
    let lines = "seq -f %0999g 40000";
    let reversed =
        mirage.run(&[], &format!("{lines} | tac | cut -b995- | sed -n '1p;20001p;$p;$='"));
    assert_eq!(reversed.ok(), "40000\n20000\n00001\n40000\n");
    let cut =
        mirage.run(&[], &format!("{lines} | csplit -f /tmp/x - /39999$/; cut -b995- /tmp/x01"));
    assert_eq!(cut.ok(), "39998000\n2000\n39999\n40000\n");
}

#[test]
fn zgrep_and_zcat_agree_on_a_padded_file() {
    let script =
        "{ echo a | gzip; head -c 512 /dev/zero; } > /tmp/a.gz; zcat /tmp/a.gz; zgrep a /tmp/a.gz";
    assert_eq!(Mirage::without_s3(Layout::Embedded).run(&[], script).ok(), "a\na\n");
}

#[test]
#[cfg(target_os = "linux")]
fn rg_does_not_wait_for_a_terminal() {
    // A new pseudo-terminal, at which nobody types.
    let terminal = File::options().read(true).write(true).open("/dev/ptmx").unwrap();
    let mirage = Mirage::without_s3(Layout::Embedded);
    let mut command = mirage.command(&["run", "cd /tmp; echo needle > a; rg needle"]);
    assert_eq!(Process::spawn(command.stdin(terminal)).output().ok(), "a:needle\n");
}
