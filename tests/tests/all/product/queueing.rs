//! A script queues its writes, and shows nothing before they are stored.

use std::{fs, thread, time::Duration};

use mirage_tests::{
    Exchange, Fault, Layout, Mirage, Process, Workspace, closed_endpoint, conformance::real_bash,
    eventually, output, setting,
};

use super::scene::{Scene, in_both_layouts};

in_both_layouts! {
    queued_writes_end_as_in_bash,
    commands_on_many_files_end_as_in_bash,
    a_write_is_stored_while_its_script_is_busy,
    what_another_script_did_meanwhile_is_an_ordinary_error,
    racing_scripts_never_hold_one_lock_together,
}

/// Enough opens that the next ones in `d` are queued.
const WARM_UP: &str = "mkdir -p d; for n in {1..9}; do echo $n > d/$n; done";

const SHOW_ALL: &str = "find . -printf '%p %y\\n' | sort; find . -type f | sort | xargs cksum";

#[track_caller]
fn assert_as_in_bash(mirage: &Mirage, scripts: &[&str]) {
    for (index, script) in scripts.iter().enumerate() {
        let script = format!("{WARM_UP}\n{{ {script}\n}} 2> /dev/null; echo $?; {SHOW_ALL}");
        let expected = real_bash(&mirage.files().directory(&format!("real{index}")), &script);
        mirage.files().directory(&format!("ours{index}"));
        let workspace = mirage.mount(&[&format!("./ours{index}@write:/w")]);
        assert_eq!(workspace.exec(&format!("cd /w; {script}")).ok(), expected.ok(), "{script}");
    }
}

fn queued_writes_end_as_in_bash(mirage: &Mirage) {
    assert_as_in_bash(
        mirage,
        &[
            "for n in {1..300}; do echo $n >> d/log; echo $n > d/f$((n % 7)); echo $n; done",
            "mkdir d/sub; for n in {1..9} sub; do echo x > d/$n || echo no $n; done",
            "ln -s none/x d/l; for n in {1..9} l; do echo x > d/$n || echo no $n; done",
            "rm -r d; echo x > d/1",
            "mv d e; echo x > d/1; echo y >> e/1",
            "echo x > d/$(printf %0300d 1)",
            "exec 3> d/a 4>> d/a; echo 1 >&3; echo 2 >&4; echo 333 >&3; echo 4 >> d/a; echo 5 >&4",
            "ln d/1 d/twin; for n in {1..20}; do echo $n >> d/1; echo - >> d/twin; done",
            "exec 3> d/a; echo 1 >&3; mv d/a d/b; echo 2 >&3; exec 3>&-; echo 3 >> d/a",
            "echo x > d/new; cat d/new >> d/new",
            "echo x > d/lock; set -C; echo y > d/lock",
            "{ echo a; seq 200000; echo b >> d/big; seq 100000; echo c; } >> d/big",
            "seq 100000 | tee d/a >> d/b; for f in d/*; do [ -s $f ] && : > $f; [ -s $f ] && echo $f; done",
            "for f in d/*; do [ -s d/9 ] && echo $f; [ $f = d/3 ] && exec 3> d/9; done",
            "seq 520 | awk '{ print > (\"d/f\" $1 % 260) }'",
        ],
    );
}

fn commands_on_many_files_end_as_in_bash(mirage: &Mirage) {
    let many = "mkdir e; for n in {10..99}; do echo $n > d/$n; done";
    let scripts = [
        "echo old > e/20; mkdir e/30; mv d/* e",
        "echo old > e/20; mkdir e/30; cp d/* e",
        "mkdir d/50.d; rm d/* d/10",
        "ln d/10 d/twin; touch d/{90..140} none/x",
        "mkdir d/50.d; sed -i s/5/five/ d/*",
        "sed -i '/^40$/q5' d/*",
        "mkdir d/1.d d/2.d; touch d/2.d/x; find d -name '[12]*' -delete",
        "seq 99999 > l; mkdir e/xc; split -a1 -l 9000 l e/x; split -a1 -l 3000 l e/y; split -b 300K l e/z",
        "echo old > e/b; echo new > b; ln -s e/b l; cp --remove-destination l b e",
        "seq 6 > xab; split -l 2 xab; echo $?; ln -s xab yac; split -l 1 - y < xab",
        "touch new d/10; [ new -nt d/10 ]",
        "tar cf t.tar d; { cat t.tar; until [ -e e/d/99 ]; do sleep 0.05; done; } | tar x -C e; rm t.tar",
        "chmod -R go= d; stat -c %a d/* | uniq -c",
        "mkdir e/{a,b}/c e/{a,b}; mkdir -p e/{c,d}/e d/1/x",
        "mkdir -p d/a/b; echo x > d/a/b/c; ln -s a d/l; cp -r d e/d; cp -r d/a e/d",
        "tar cf t.tar d; cp -r d e; rm e/d/{40..60}; echo x | tee e/d/{70..80}; tar xf t.tar -C e; rm t.tar",
        "mkdir -p d/a/b; echo x > d/a/b/c; tar cf t.tar d/a/b/c d/1 d/a/b/c; tar xf t.tar -C e; rm t.tar",
        "tar cf t.tar d; head -c 30720 t.tar | head -c 30000 | tar x -C e; rm t.tar; [ -f e/d/* ]; rm -r e/d",
    ];
    let scripts = scripts.map(|script| format!("{many}; {script}"));
    assert_as_in_bash(mirage, &scripts.each_ref().map(String::as_str));
}

fn a_write_is_stored_while_its_script_is_busy(mirage: &Mirage) {
    let workspace = mirage.mount(&["memory:/m"]);
    let script = format!("cd /m; {WARM_UP}; echo last > d/last; while :; do :; done");
    let _busy = workspace.spawn("exec", &[&script]);
    eventually("the write is stored", || workspace.exec("cat /m/d/last").text() == "last\n");
}

fn what_another_script_did_meanwhile_is_an_ordinary_error(mirage: &Mirage) {
    let workspace = mirage.mount(&["memory:/m"]);
    let before = format!("cd /m; {WARM_UP}");
    let after = "echo x > d/1 || echo refused";
    let ran =
        workspace.interleave(&[], [&before, after], || drop(workspace.exec("rm -r /m/d").ok()));
    assert_eq!(ran.ok(), "refused\n");
}

fn racing_scripts_never_hold_one_lock_together(mirage: &Mirage) {
    let locks = [("mkdir lock", "rmdir lock"), ("(set -C; : > lock)", "rm lock")];
    for (take, release) in locks {
        let workspace = mirage.mount(&["memory:/m"]);
        workspace.exec("echo 0 > /m/count").ok();
        let script = format!(
            "cd /m; for turn in {{1..8}}; do
                until {take} 2> /dev/null; do sleep 0.005; done
                echo in >> log; read -r n < count; echo $((n + 1)) > count; echo out >> log
                {release}
            done"
        );
        let racers: Vec<_> = (0..10).map(|_| workspace.spawn("exec", &[&script])).collect();
        racers.into_iter().for_each(|racer| drop(racer.output().ok()));
        let expected = format!("80\n{}", "in\nout\n".repeat(80));
        assert_eq!(workspace.exec("cat /m/count /m/log").ok(), expected, "{take}");
    }
}

#[test]
fn what_is_known_beforehand_fails_its_own_command() {
    let quota = [("MIRAGE_QUOTA", "1M")];
    let mirage = Mirage::with_variables(Layout::Separate, &closed_endpoint(), &quota);
    mirage.files().directory("w");
    let workspace = mirage.mount(&["./w@write:/w", "--read-only", "kept", "--hide", "secret"]);
    let script = format!(
        "cd /w; {WARM_UP}; for name in kept secret new; do echo x > d/$name || echo no $name; done
         line=$(printf %05000d 0); for n in {{1..400}}; do echo $line > d/$n || break; done; echo went on"
    );
    let ran = workspace.exec(&script);
    assert_eq!(ran.ok(), "no kept\nno secret\nwent on\n");
    assert!(ran.stderr.contains("quota exceeded"), "{ran}");
}

#[test]
fn a_write_past_the_quota_takes_no_earlier_one_with_it() {
    let quota = [("MIRAGE_QUOTA", "1M")];
    let mirage = Mirage::with_variables(Layout::Separate, &closed_endpoint(), &quota);
    // The variables are unset, since a session that kept them would pass the quota too.
    let script = r#"printf -v x %300000s; y=$x$x$x; exec 3> /m/f
        echo "$x" >&3 && echo saved; echo "$y" >&3 || wc -c < /m/f; unset x y"#;
    assert_eq!(mirage.mount(&["memory:/m"]).exec(script).ok(), "saved\n300001\n");
}

#[test]
fn two_descriptors_keep_their_order_across_a_rename_in_a_bucket() {
    let scene = Scene::new(Layout::Separate, false);
    let script = r#"cd /s3; printf -v x %300000s; exec 3>> a; mv a b; exec 4>> b
        echo first >&3; echo "$x" >&4; head -2 b"#;
    assert_eq!(scene.workspace(&[("a", "old\n")]).exec(script).ok(), "old\nfirst\n");
}

#[test]
fn a_commit_that_fails_stops_the_script_and_drops_its_output() {
    let scene = Scene::new(Layout::Separate, false);
    let workspace = scene.workspace(&[("other", "")]);
    let is_lookup = |request: &Exchange| request.target.contains("unlucky");
    scene.proxy.inject_next(usize::MAX, Fault::SlowDown, is_lookup);
    let script = "cd /s3; echo first; for n in {1..9}; do echo $n > $n; done
                  echo x > unlucky; echo stored; cat 1";
    let ran = workspace.exec(script);
    assert_eq!((ran.code, &*ran.text()), (Some(125), "first\n"), "{ran}");
    assert!(ran.stderr.contains("a write was not stored: /s3/unlucky"), "{ran}");
}

/// The last number that a script has printed.
fn last_printed(running: Process) -> u64 {
    let text = running.output().text();
    let whole_lines = text.rsplit_once('\n').unwrap_or_default().0;
    whole_lines.lines().next_back().map_or(0, |line| line.parse().unwrap())
}

#[track_caller]
fn assert_stored_up_to(workspace: &Workspace, directory: &str, last: u64) {
    let script = format!(
        "cd {directory}; seq {last} > /tmp/all; head -n {last} log | cmp - /tmp/all &&
         seq -f d/%.0f {last} | xargs -r cat | cmp - /tmp/all"
    );
    workspace.exec(&script).ok();
}

#[test]
fn a_kill_loses_no_write_whose_following_output_reached_the_caller() {
    let mirage = Mirage::without_s3(Layout::Separate);
    let workspace = mirage.mount(&["memory:/m"]);
    let mut random = fastrand::Rng::with_seed(setting("MIRAGE_SEED", 0));
    for round in 0..setting("MIRAGE_FAULT_ROUNDS", 8) {
        let (command_plane, address) = mirage.command_plane(mirage.addresses()[0]);
        let directory = format!("/m/{round}");
        let script = format!(
            "mkdir -p {directory}/d; cd {directory}
             for ((n = 1; ; n++)); do echo $n > d/$n; echo $n >> log; echo $n; done"
        );
        let mut exec = mirage.command(&["exec", &workspace.id, &script]);
        let mut running =
            Process::spawn(exec.env("MIRAGE_COMMAND_URL", format!("http://{address}")));
        running.await_line("50");
        thread::sleep(Duration::from_millis(random.u64(..100)));
        let kills_data_plane = round % 2 == 0;
        if kills_data_plane {
            mirage.kill_data_plane();
            // Whatever the script still prints must have been stored before.
            thread::sleep(Duration::from_millis(50));
        }
        drop(command_plane);
        let last = last_printed(running).max(50);
        if kills_data_plane {
            mirage.restart();
            eventually("the planes are joined", || workspace.exec("true").succeeded());
        }
        assert_stored_up_to(&workspace, &directory, last);
    }
}

#[test]
fn adding_to_a_long_variable_is_as_in_bash() {
    let mirage = Mirage::without_s3(Layout::Embedded);
    let script = r#"s=$(printf %0300d 0); t=u; set -- a b
        s="$s$t"; s=$s~:~; s="${s}$(echo $t)"'$t'; s="$s$s"; s="$s$((s = 1))"; s="$s${s:=x}$*"
        f() { s="$s-"; local s=$s; s="$s+"; }; f; (s="$s?"); echo "$s" | tr -d 0; echo ${#s}"#;
    let script = format!("HOME=/home; {script}");
    assert_eq!(mirage.run(&[], &script).ok(), real_bash(mirage.files().path(), &script).ok());
}

#[test]
fn an_unreadable_original_fails_only_its_own_copy() {
    let scene = Scene::new(Layout::Separate, false);
    let workspace = scene.workspace(&[("d/a", "a\n"), ("d/unlucky", "b\n"), ("d/z", "z\n")]);
    let is_download =
        |request: &Exchange| request.is_download() && request.target.contains("unlucky");
    scene.proxy.inject_next(usize::MAX, Fault::SlowDown, is_download);
    let ran = workspace.exec("cp -r /s3/d /tmp/d; echo $?; cat /tmp/d/*");
    assert_eq!(ran.ok(), "1\na\nz\n");
    assert_eq!(ran.stderr.lines().count(), 1, "{ran}");
}

#[test]
fn looking_ahead_in_a_directory_makes_no_conflict() {
    let mirage = Mirage::without_s3(Layout::Separate);
    let directory = mirage.files().directory("w/d");
    let workspace = mirage.mount(&["./w@write:/w"]);
    workspace.exec(&format!("cd /w; {WARM_UP}")).ok();
    fs::write(directory.join("later"), "the person's\n").unwrap();
    workspace.exec("echo replaced > d/later").ok();
    output(&mut mirage.command(&["sync", &workspace.id]), b"").ok();
}
