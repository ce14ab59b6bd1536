//! Real programs in the sandbox, beside the same programs on the disk.

use mirage_tests::{Guarded, conformance::real_bash};

use crate::measure::{Figure, Table, in_turns, time};

const PEER: &str = "on the disk";
const ROUNDS: usize = 5;
const PATH: &str = "/usr/bin:/bin";

/// A repository of 10,000 files, whose branch `other` changes 1,000 of them, and a suite of 200 tests.
const REPOSITORY: &str = r#"
export GIT_{AUTHOR,COMMITTER}_NAME=Tester GIT_{AUTHOR,COMMITTER}_EMAIL=t@example.org
git init -qb main shop; cd shop; git config gc.auto 0
mkdir -p suite data/{0..9}/{0..9}
for n in {0..9899}; do printf '%02000d\n' $n >data/$((n % 10))/$((n / 10 % 10))/$n; done
for n in {0..99}; do cat >suite/test_$n.py <<END
import json, pathlib, tempfile, unittest
class Case(unittest.TestCase):
    def test_files(self):
        with tempfile.TemporaryDirectory() as name:
            file = pathlib.Path(name, "a.json")
            file.write_text(json.dumps(list(range($n))))
            self.assertEqual(len(json.loads(file.read_text())), $n)
    def test_sums(self):
        self.assertEqual(sum(len(json.dumps([n])) for n in range(5000)), 28890)
END
done
git add .; git commit -qm first; git checkout -qb other
for file in data/0/*/*; do echo changed >>$file; done
git commit -qam second; git checkout -q main; git gc -q
cd ..; cp -a shop disk
# git reads again each file that is as new as its index, until it has written a later one.
sleep 1; git -C shop status; git -C disk status
"#;

/// A script that runs `before`, and then prints the seconds that `work` takes.
fn timed(before: &str, work: &str) -> String {
    format!(
        "set -e; PATH={PATH}; {{ {before}; }} >/dev/null 2>&1; start=$EPOCHREALTIME\n\
         {{ {work}; }} >/dev/null 2>&1; echo $start $EPOCHREALTIME"
    )
}

fn seconds(printed: &str) -> Figure {
    let times: Vec<f64> = printed.split_whitespace().map(|it| it.parse().unwrap()).collect();
    Figure::Seconds(times[1] - times[0])
}

pub fn beside_the_disk(table: &mut Table) {
    let guarded = Guarded::with_variables("{}", &[("PATH", PATH)]);
    let mirage = &guarded.mirage;
    real_bash(mirage.files().path(), REPOSITORY).ok();
    let disk = mirage.files().path().join("disk");
    let mount = || mirage.mount(&["./shop@exec:/shop", "--programs"]);

    let workspace = mount();
    let turn = |script: &str| time(|| workspace.exec(script).ok()).value();
    let added = in_turns(41, |_| {
        let alone = seconds(&real_bash(&disk, &timed(":", "git --version")).ok()).value();
        [turn("git --version") - turn(":") - alone, 0.015].map(Figure::Seconds)
    });
    table.row("Programs: what starting a script's first adds", "the goal", added, Some(1.0));

    // `env` is Mirage's own, so a real `cp` needs a real program to start it.
    let copy = "perl -e 'exec @ARGV' cp -r data/1 copy";
    let suite = "python3 -m unittest discover -s suite";
    for (what, before, work, after, goal) in [
        ("a second `git status`", "git status", "git status", ":", 3.0),
        (
            "`git checkout` of 990 files",
            "git status",
            "git checkout other",
            "git checkout -q main",
            4.0,
        ),
        ("`cp -r` of 990 files", ":", copy, "rm -r copy", 4.0),
        ("a Python suite of 200 tests", ":", suite, "rm -r suite/__pycache__", 1.3),
    ] {
        let script = timed(before, work);
        let times = in_turns(ROUNDS, |_| {
            let ours = mount().exec(&format!("cd /shop; {script}")).ok();
            [ours, real_bash(&disk, &format!("{script}; {after}")).ok()].map(|it| seconds(&it))
        });
        table.row(&format!("Programs: {what}"), PEER, times, Some(goal));
    }

    workspace.exec("cd /shop; git status").ok();
    let script = timed(":", "git status");
    let times = in_turns(ROUNDS, |_| {
        [workspace.exec(&script).ok(), real_bash(&disk, &script).ok()].map(|it| seconds(&it))
    });
    table.row("Programs: `git status` in a later script", PEER, times, None);
}
