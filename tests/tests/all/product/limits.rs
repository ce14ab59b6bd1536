//! No script crashes a server, holds it for ever, or reaches its host.

use std::time::{Duration, Instant};

use mirage_tests::{
    Exchange, Fault, Layout, Manners, Mirage, Output, Site, Workspace, closed_endpoint, eventually,
};

use super::scene::Scene;

/// Default settings, under an `RLIMIT_DATA` of 4 GiB.
fn capped() -> Mirage {
    Mirage::wrapped(Layout::Separate, &["sh", "-c", r#"ulimit -d 4194304 && exec "$@""#, "sh"])
}

/// Asserts that a limit stopped the script, that it was named, and that the server goes on.
#[track_caller]
fn assert_stopped(workspace: &Workspace, ran: &Output, setting: &str) {
    ran.refused(setting);
    assert!(matches!(ran.code, Some(124 | 125)) && !ran.text().contains("went on"), "{ran}");
    assert_eq!(workspace.exec("echo ok").ok(), "ok\n");
}

macro_rules! refusals {
    ($($name:ident: $script:expr => $setting:literal,)*) => {$(
        #[test]
        fn $name() {
            let mirage = capped();
            let workspace = mirage.mount(&["memory:/m"]);
            let ran = workspace.exec(&format!("{}\nwait; echo went on", $script));
            assert_stopped(&workspace, &ran, $setting);
        }
    )*};
}

refusals! {
    endless_recursion: "f() { f; }; f" => "--max-nesting",
    a_doubling_variable: "x=a; while :; do x=$x$x; done" => "--max-memory",
    a_vast_brace_expansion: "echo {1..9999}{1..9999}{1..9999}" => "--max-expansion",
    deep_substitutions: "$(".repeat(30_000) + &")".repeat(30_000) => "--max-nesting",
    a_vast_printf: "printf -v x '%2000000000s'" => "--max-memory",
    a_vast_substitution: "x=$(printf '%2000000000s')" => "--max-memory",
    jobs_that_multiply: "f() { f | f & }; f; sleep 100" => "--max-jobs",
    too_many_open_files: "while exec {fd}>> /m/f; do :; done" => "--max-open-files",
    endless_recursion_in_jq: "jq -n 'def f: 1+f; f'" => "--max-nesting",
    a_vast_array_in_jq: "jq -n '[range(1e12)]'" => "--max-memory",
    endless_recursion_in_awk: "awk 'function f(){f()} BEGIN{f()}'" => "--max-nesting",
    a_doubling_string_in_awk: "awk 'BEGIN { for (x = 1;;) x = x x }'" => "--max-memory",
    an_endless_line: "sort /dev/zero" => "--max-memory",
}

#[test]
fn busy_scripts_stop_at_their_deadline() {
    let mirage = capped();
    let workspace = mirage.mount(&["memory:/m"]);
    for script in [
        "while :; do :; done",
        "yes > /dev/null",
        "awk 'BEGIN { while (1); }'",
        "echo | sed ':a; ba'",
        "jq -n 'last(repeat(1))'",
        "echo 'while (1) {}' | bc",
        "touch /m/f; tail -f /m/f",
    ] {
        let start = Instant::now();
        assert_stopped(
            &workspace,
            &workspace.cli("exec", &["--timeout", "2", script]),
            "--timeout",
        );
        assert!(start.elapsed() < Duration::from_secs(20), "{script}");
    }
}

#[test]
fn the_defaults_leave_room_for_real_use() {
    let script = "x=$(head -c 100000000 /dev/zero | tr '\\0' a); echo ${#x}
                  for ((n = 0; n < 10000000; n++)); do :; done; echo $n";
    assert_eq!(capped().run(&[], script).ok(), "100000000\n10000000\n");
}

#[test]
fn a_limit_is_a_setting() {
    let mirage = Mirage::with_variables(
        Layout::Separate,
        &closed_endpoint(),
        &[("MIRAGE_MAX_EXPANSION", "10")],
    );
    assert_eq!(mirage.run(&[], "echo {1..3}").ok(), "1 2 3\n");
    mirage.run(&[], "echo {1..30}").refused("limit of 10 ");
}

#[test]
fn what_a_command_keeps_of_a_file_counts_as_its_memory() {
    for layout in [Layout::Embedded, Layout::Separate] {
        let limit = [("MIRAGE_MAX_MEMORY", "16M")];
        let mirage = Mirage::with_variables(layout, &closed_endpoint(), &limit);
        mirage.files().write("log", "a line of the log\n".repeat(2_000_000));
        assert_eq!(mirage.run(&["local:/d"], "cat /d/log | wc -l").ok(), "2000000\n");
        let keeping = "cat /d/log | head -c -30000000 > /dev/null";
        mirage.run(&["local:/d"], keeping).refused("--max-memory");
    }
}

#[test]
fn busy_scripts_do_not_starve_another() {
    let mirage = Mirage::without_s3(Layout::Separate);
    let workspace = mirage.mount(&["memory:/m"]);
    let mut busy: Vec<_> =
        (0..8).map(|_| workspace.spawn("exec", &["echo busy; while :; do :; done"])).collect();
    busy.iter_mut().for_each(|script| script.await_line("busy"));
    assert_eq!(workspace.exec("echo ok").ok(), "ok\n");
}

#[test]
fn a_script_stops_when_its_caller_leaves() {
    let scene = Scene::new(Layout::Separate, false);
    let workspace = scene.workspace(&[("f", "1")]);
    let caller = workspace.spawn("exec", &["while :; do cat /s3/f; done > /dev/null"]);
    let requests = || scene.proxy.requests(|_| true).len();
    eventually("the loop runs", || requests() > 20);
    drop(caller);
    eventually("the requests stop", || {
        let before = requests();
        std::thread::sleep(Duration::from_secs(1));
        requests() == before
    });
    scene.store.put("stuck", "1");
    scene.proxy.inject_next(usize::MAX, Fault::Hold, Exchange::is_download);
    workspace.cli("exec", &["--timeout", "1", "cat /s3/stuck"]).refused("--timeout");
}

#[test]
fn a_script_sees_nothing_of_the_host() {
    for layout in [Layout::Embedded, Layout::Separate] {
        let mirage = Mirage::with_variables(layout, &closed_endpoint(), &[("HOST_ONLY", "leaked")]);
        let file = mirage.files().write("host-only", "leaked\n");
        let script = format!(
            r#"look='env; cat {0}'; eval "$look"; jq -n 'env, $ENV'; echo | sed "e $look"
            awk -v look="$look" 'BEGIN {{ system(look); print ENVIRON["HOST_ONLY"]; getline < "{0}"; print }}'
            echo end"#,
            file.display()
        );
        let seen = mirage.run(&[], &script).ok();
        assert!(
            seen.ends_with("end\n") && !seen.contains("leaked") && !seen.contains("AWS_"),
            "{seen}"
        );

        let site = Site::start(Manners::Good);
        site.put("page", "leaked");
        for fetch in ["curl -sS", "wget -O -"] {
            mirage.run(&[], &format!("{fetch} {}/page", site.url())).refused("allow");
        }
    }
}

#[test]
fn curl_reaches_only_the_allowed_hosts() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    let [allowed, other] = [(); 2].map(|()| Site::start(Manners::Good));
    [&allowed, &other].iter().for_each(|site| site.put("page", "text"));
    let workspace =
        mirage.mount(&["memory:/m", "--allow-host", allowed.url().trim_start_matches("http://")]);
    assert_eq!(workspace.exec(&format!("curl -sS {}/page", allowed.url())).ok(), "text");
    workspace.exec(&format!("curl -sS {}/page", other.url())).refused("allow");
}
