//! Providers: sound ones of every ability, and broken ones.

use mirage_backend::conformance::CHECKS;
use mirage_tests::{Defect, Layout, Mirage, Provider, Workspace, closed_endpoint, samples::noise};

use super::suite::shortfalls;

fn check(provider: &Provider, flags: &[&str]) -> Vec<String> {
    let mirage = Mirage::without_s3(Layout::Embedded);
    shortfalls(mirage.command(&["conformance", &provider.url()]).args(flags))
}

fn mount<'a>(mirage: &'a Mirage, provider: &Provider, settings: &str) -> Workspace<'a> {
    let yaml =
        format!("mounts: [{{source: '{}', prefix: /p, mode: write, {settings}}}]", provider.url());
    mirage.files().write("mounts.yaml", yaml);
    mirage.mount(&["--config", "mounts.yaml"])
}

#[test]
fn a_complete_provider_conforms() {
    let provider = Provider::complete();
    provider.put("kept", "one");
    assert_eq!(check(&provider, &["--entries", "520"]), [""; 0]);
    assert_eq!(provider.paths(), ["kept"]);
}

#[test]
fn the_least_that_writes_conforms_with_what_mirage_makes_up() {
    let provider = Provider::start("versions writes");
    let lacks = ["warning the_source_enforces_conditions", "skipped makes_and_removes_directories"];
    assert_eq!(check(&provider, &["--entries", "20"]), lacks);
    assert_eq!(provider.paths(), [""; 0]);
}

#[test]
fn a_provider_that_only_reads_is_checked_on_its_own_files() {
    let provider = Provider::start("ranges");
    assert!(check(&provider, &[]).contains(&"failed reads_agree_with_lookups".into()));
    provider.put("a/b", "0123456789");
    let skipped = check(&provider, &[]);
    assert!(
        skipped.len() == CHECKS.len() - 3 && skipped.iter().all(|it| it.starts_with("skipped"))
    );
    provider.set(Some(Defect::IgnoresOffset));
    assert_eq!(check(&provider, &[])[0], "failed reads_agree_with_lookups");
}

#[test]
fn the_suite_fails_for_each_defect() {
    for (defect, name) in [
        (Defect::ListsName(".."), "walks_in_order"),
        (Defect::ListsName("a/b"), "walks_in_order"),
        (Defect::ListsName("a0"), "walks_in_order"),
        (Defect::ListsName("phantom"), "listings_agree_with_lookups"),
        (Defect::HasNoBottom, "walks_in_order"),
        (Defect::ListsOnePage, "a_long_listing_misses_nothing"),
        (Defect::SendsMore, "reads_a_large_file"),
        (Defect::SendsFewer, "reads_a_large_file"),
        (Defect::IgnoresOffset, "reads_every_kind_of_range"),
        (Defect::VersionIsSize, "the_version_follows_the_content"),
        (Defect::IgnoresConditions, "the_source_enforces_conditions"),
        (Defect::KeepsHalfAWrite, "content_that_fails_leaves_the_old_file"),
        (Defect::LosesReply, "creates_replaces_and_deletes"),
        (Defect::RemovesTrees, "makes_and_removes_directories"),
    ] {
        let provider = Provider::complete();
        provider.set(Some(defect));
        let found = check(&provider, &["--only", name, "--entries", "25"]);
        assert_eq!(found.first(), Some(&format!("failed {name}")), "{defect:?}");
    }
    assert_eq!(check(&Provider::start("writes"), &[])[0], "failed the_source_answers");
}

#[test]
fn commands_read_write_and_meet_conflicts() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    let provider = Provider::complete();
    provider.put("logs/a.txt", "one\n");
    provider.put("b.txt", "base\n");
    provider.require("planted-provider-token");
    mirage.run(&[&format!("{}:/p", provider.url())], "ls /p").refused("who are you?");
    let token = mirage.files().write("token", "planted-provider-token\n");
    let workspace = mount(&mirage, &provider, &format!("secrets: {{token: {{file: {token:?}}}}}"));
    assert_eq!(workspace.exec("grep -r one /p").ok(), "/p/logs/a.txt:one\n");
    let reads = provider.reads();
    workspace.exec("cd /p; cat logs/a.txt").ok();
    assert_eq!(provider.reads(), reads, "it is cached by its version");

    workspace.exec("mv logs old; mkdir empty; echo ours >> b.txt").ok();
    provider.put("b.txt", "theirs\n");
    workspace.sync().failed();
    assert_eq!(workspace.status(), ["conflict /p/b.txt"]);
    assert_eq!(provider.paths(), ["b.txt", "empty", "old", "old/a.txt"]);
    assert_eq!(provider.text("b.txt").unwrap(), "theirs\n");
    workspace.cli("sync", &["--ours"]).ok();
    assert_eq!(provider.text("b.txt").unwrap(), "base\nours\n");
}

#[test]
fn what_a_provider_lacks_is_made_up_or_refused() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    let bare = Provider::start("");
    bare.put("in/a", "one\ntwo\n");
    let script = "tail -n 1 /p/a; wc -c < /p/a; tail -c 2 /p/a; head -c 3 /p/a";
    assert_eq!(mirage.run(&[&format!("{}/in:/p", bare.url())], script).ok(), "two\n8\no\none");
    mirage
        .run(&[&format!("{}@write:/p", bare.url())], "true")
        .refused("only be mounted for reading");
    mirage.run(&[&format!("{}/out:/p", bare.url())], "true").refused("No such file");

    let simple = Provider::start("versions writes");
    let large = noise(1, 5 << 20);
    simple.put("large", large.clone());
    let workspace = mount(&mirage, &simple, "");
    assert!(workspace.exec("cat /p/large").stdout == large);
    assert_eq!(simple.reads(), 1, "with no ranges, a large file is read in one call");
    workspace.exec("mkdir /p/empty; ln -s large /p/link").ok();
    let refusals = workspace.sync().to_string();
    assert!(
        refusals.contains("no empty directories") && refusals.contains("symbolic link"),
        "{refusals}"
    );
    assert_eq!(workspace.status(), ["added /p/empty", "added /p/link"]);
}

#[test]
fn nonsense_costs_one_call() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    let provider = Provider::complete();
    provider.put("a", "0123456789");
    let workspace = mount(&mirage, &provider, "");
    workspace.exec("echo staged > /p/new").ok();
    for (defect, script, cause) in [
        (Defect::ListsName(".."), "ls /p", "invalid name \"..\""),
        (Defect::ListsName("../x"), "cp -r /p /tmp/copy", "invalid name \"../x\""),
        (Defect::ListsName("a"), "ls /p", "\"a\" twice"),
        (Defect::ListsForEver, "ls /p", "in one directory"),
        (Defect::HasNoBottom, "find /p", "deeper than a path"),
        (Defect::SendsMore, "cat /p/a", "more than the 10 bytes"),
        (Defect::SendsFewer, "cat /p/a", "fewer than the 10 bytes"),
    ] {
        provider.set(Some(defect));
        let ran = workspace.exec(script);
        assert!(ran.failed().contains(cause), "{defect:?}: {ran}");
    }
    provider.set(None);
    assert_eq!(workspace.exec("cat /p/*").ok(), "0123456789staged\n");
}

#[test]
fn silence_ends_at_the_timeout() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    let provider = Provider::complete();
    provider.put("a", "one");
    let workspace = mount(&mirage, &provider, "options: {timeout: '3'}");
    workspace.exec("echo staged > /p/new").ok();
    provider.set(Some(Defect::ListsNothingForEver));
    workspace.exec("ls /p").refused("did not answer within 3s");
    provider.set(Some(Defect::Hangs));
    workspace.exec("cat /p/a").refused("did not answer within 3s");
    assert!(workspace.sync().failed().contains("did not answer within 3s"));
    assert_eq!(workspace.status(), ["added /p/new"]);
}

#[test]
fn staged_bytes_outlive_a_provider_that_dies_or_loses_a_reply() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    let mut provider = Provider::complete();
    provider.put("log", "one\n");
    let workspace = mount(&mirage, &provider, "");
    workspace.exec("echo two >> /p/log").ok();
    provider.kill();
    assert!(workspace.sync().failed().contains("provider"));
    mirage.restart();
    assert_eq!(workspace.status(), ["changed /p/log"]);

    provider.revive();
    provider.set(Some(Defect::LosesReply));
    assert!(workspace.sync().failed().contains("it fell over and over"));
    workspace.exec("echo three >> /p/log").ok();
    provider.set(None);
    workspace.sync().ok();
    assert_eq!(provider.text("log").unwrap(), "one\ntwo\nthree\n");
}

#[test]
fn only_the_operator_names_a_server() {
    let mirage = Mirage::without_s3(Layout::Separate);
    for scheme in ["provider", "mirage", "webdav"] {
        let mount = closed_endpoint().replace("http", scheme) + "/a:/p";
        mirage.cli(&["mount", &mount]).refused("only the operator");
    }
}
