//! Who adds commands and views, where they are kept, and who is told what.

use mirage_sdk::{CustomCommand, Errno, LocalProgram, Runner};
use mirage_tests::{ADMIN_TOKEN, Guarded, Layout, Mirage, block_on};

use super::add;

const CONFIG: &str = "
mounts: [{source: memory, prefix: /m}]
commands:
  ocr:
    description: Reads scans.
    cost: network
    timeout: 30
    max_file_size: 1M
    provider: {url: 'unix:/no/provider', secret_file: token}
views:
  pdf@text: {description: Its words., provider: {url: 'unix:/no/provider'}}
";

#[test]
fn they_are_described_kept_and_forked_but_not_exported() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    mirage.files().write("job.yaml", CONFIG);
    let workspace = mirage.mount(&["--config", "job.yaml"]);
    let told = workspace
        .exec("help | grep -e ^ocr -e pdf@ | tr -s ' '; type ocr; help ocr | sed -n 2,3p")
        .ok();
    let expected = "ocr network Reads scans.\n FILE.pdf@text (read-only) Its words.\n\
        ocr is /usr/bin/ocr (added, network: Reads scans.)\nReads scans.\nCost: network\n";
    assert_eq!(told.replace("/usr/local/bin", "/usr/bin"), expected);
    add(&workspace, "command", &["ocr", "--", "true"]).refused("already");
    add(&workspace, "command", &["a/b", "--", "true"]).refused("a name is");
    add(&workspace, "command", &["both", "--url", "unix:/no/provider", "--", "true"])
        .refused("either");
    add(&workspace, "view", &["csv@raw", "--url", "unix:/no/provider"]).refused("built in");

    let fork = workspace.fork("copy");
    mirage.cli(&["snapshot", "export", &workspace.id, "job.tar"]).ok();
    let archive = std::fs::read(mirage.files().path().join("job.tar")).unwrap();
    assert!(!String::from_utf8_lossy(&archive).contains("/no/provider"));
    for (kind, name) in [("command", "ocr"), ("view", "pdf@text")] {
        mirage.cli(&[kind, "rm", &workspace.id, name]).ok();
        mirage.cli(&[kind, "rm", &workspace.id, name]).refused("no such");
        assert_eq!(mirage.cli(&[kind, "ls", &workspace.id]).ok(), "");
        mirage.restart();
        assert!(mirage.cli(&[kind, "ls", &fork.id]).ok().starts_with(name));
    }
    assert_eq!(workspace.exec("ocr").code, Some(127));
}

#[test]
#[cfg(target_os = "linux")]
fn an_added_command_hides_one_of_ours_but_no_builtin() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    let workspace = mirage.mount(&["memory:/m"]);
    for name in ["sort", "cd"] {
        add(&workspace, "command", &[name, "--", "echo", "added"]).ok();
    }
    add(&workspace, "command", &["lost", "--", "/no/such/program"]).ok();
    assert_eq!(workspace.exec("sort; cd /m; pwd").ok(), "added\n/m\n");
    workspace.exec("lost").refused("no program /no/such/program");
}

#[test]
fn only_the_operator_adds_them_or_learns_what_runs() {
    let guarded = Guarded::start("{}");
    guarded.mirage.files().write("job.yaml", CONFIG);
    let id = guarded.mirage.mount(&["--config", "job.yaml"]).id;
    let token = guarded.mint(ADMIN_TOKEN, &["--rights", "read,write,exec,publish"]);
    for arguments in [
        &["mount", "--config", "job.yaml"][..],
        &["command", "add", &id, "x", "--", "true"],
        &["command", "rm", &id, "ocr"],
        &["view", "rm", &id, "pdf@text"],
    ] {
        guarded.cli(&token, arguments).refused("only the operator");
    }
    for kind in ["command", "view"] {
        let tells =
            |token| guarded.cli(token, &[kind, "ls", &id, "--json"]).ok().contains("/no/provider");
        assert!(tells(ADMIN_TOKEN) && !tells(&token));
    }
    let listed = block_on(guarded.client(&token).workspace(&id).commands()).unwrap();
    let added: Vec<_> =
        listed.iter().filter(|it| it.custom).map(|it| (&*it.name, &*it.cost)).collect();
    assert_eq!(added, [("ocr", "network")]);

    let runner =
        Some(Runner::Program(LocalProgram { argv: vec!["true".into()], ..Default::default() }));
    let command = CustomCommand { name: "x".into(), runner, ..Default::default() };
    let tool = guarded.client(ADMIN_TOKEN).as_tool().workspace(&id);
    assert_eq!(block_on(tool.add_command(command)).unwrap_err().errno(), Errno::NotPermitted);

    let open = Mirage::without_s3(Layout::Separate);
    add(&open.mount(&["memory:/m"]), "command", &["x", "--", "true"]).refused("only the operator");
}
