//! Work on many small files, against GNU's tools on the same disk, and at ten times the size.

use std::{
    path::Path,
    process::Command,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
};

use mirage_proto::v1::{ListRequest, file_service_client::FileServiceClient};
use mirage_tests::{Api, Layout, Mirage, Workspace, block_on, output};

use crate::measure::{Figure, Table, in_turns, time};

const ROUNDS: usize = 7;

/// Makes what every job starts with: a tree of 2,000 files, its archive, and three flat directories.
const FIXTURE: &str = r#"mkdir -p tree/{1..20} flat fifty hundred d
    line='the quick brown fox jumps over the lazy dog'
    for f in tree/{1..20}/{1..100}.txt flat/{1..900}.txt fifty/{1..50}.txt hundred/{1..100}.txt; do
        printf "$f $line %s\n" {1..20} > $f
    done
    tar cf tree.tar tree; tar czf hundred.tgz hundred; seq -f 'key%.0f,value' 5000 > list.csv"#;

/// The jobs that have a target of their own.
pub const TARGETS: [(&str, f64); 7] = [
    ("tar xf tree.tar -C d", 1.5),
    ("cp -r tree copy", 1.5),
    ("for i in {1..2000}; do echo $i >> f; done", 2.0),
    ("for i in {1..1000}; do echo $i > d/$i; done", 2.0),
    (r#"for f in flat/*; do [ -f "$f" ]; done"#, 3.0),
    ("cp -r fifty copy; sed -i s/fox/cat/ copy/*", 2.0),
    ("cp -r hundred copy; rm -r copy", 2.0),
];

/// Other jobs of those kinds. Each prints something that both sides must agree on, or nothing.
const MIXED: [&str; 20] = [
    "mv flat/* d; ls d | wc -l",
    "cp flat/* d; ls d | wc -l",
    "rm flat/*.txt",
    "touch d/{1..500}",
    "mkdir -p d/{1..20}/{1..20}",
    "chmod -R go-r tree",
    "sed -i s/fox/cat/ flat/*; cat flat/* | grep -c cat",
    "tar xzf hundred.tgz -C d; tar czf again.tgz d",
    "find tree -name '1*.txt' -delete; find tree -type f | wc -l",
    "grep -rl fox tree | xargs wc -l | tail -1",
    "for f in hundred/*; do mv $f ${f%.txt}.md; done",
    "for f in hundred/*; do wc -l < $f; done | sort -u",
    "for f in hundred/*; do sort -r $f > d/${f##*/}; done",
    "for i in {1..100}; do mkdir d/$i; echo $i > d/$i/f; done",
    "for i in {1..1000}; do echo $i > d/$i; echo wrote $i; done",
    "while IFS=, read -r key value; do echo $value >> d/${key: -1}; done < list.csv",
    r#"awk -F, '{ print > ("d/" NR % 200) }' list.csv"#,
    "split -l 20 list.csv d/part; cat d/part* | wc -l",
    "for i in {1..100}; do echo $i >> log; tail -1 log; done | wc -l",
    r#"s=; while read -r l; do s="$s$l"; done < list.csv; echo ${#s}"#,
];

fn bash(directory: &Path, script: &str) -> String {
    let mut bash = Command::new("bash");
    output(bash.env("LC_ALL", "C").current_dir(directory).args(["-c", script]), b"").ok()
}

/// The time of a job through `mirage exec` in a new workspace, and of `bash -c` in a new copy.
pub fn beside_gnu(mirage: &Mirage, job: &str) -> [Figure; 2] {
    let top = mirage.files().path();
    in_turns(ROUNDS, |_| {
        bash(top, "rm -rf real; cp -r fixture real; sync");
        let workspace = mirage.mount(&["./fixture@write:/w"]);
        workspace.exec("cd /w").ok();
        let mut printed = Vec::new();
        let ours = time(|| printed.push(workspace.exec(job).ok()));
        let theirs = time(|| printed.push(bash(&top.join("real"), job)));
        assert_eq!(printed[0], printed[1], "{job}");
        workspace.cli("kill", &["--discard"]).ok();
        [ours, theirs]
    })
}

/// Two planes, and the files for [`beside_gnu`].
pub fn with_fixture() -> Mirage {
    let mirage = Mirage::without_s3(Layout::Separate);
    bash(&mirage.files().directory("fixture"), FIXTURE);
    mirage
}

pub fn small_files(table: &mut Table) {
    let mirage = with_fixture();
    for (job, goal) in TARGETS {
        table.row(&format!("`{job}`"), "GNU", beside_gnu(&mirage, job), Some(goal));
    }
    let mut logarithms = [0.0; 2];
    for job in MIXED {
        let times = beside_gnu(&mirage, job);
        table.row(&format!("`{job}`"), "GNU", times, Some(4.0));
        logarithms = [0, 1].map(|side| logarithms[side] + times[side].value().ln());
    }
    let means = logarithms.map(|sum| Figure::Seconds((sum / MIXED.len() as f64).exp()));
    table.row("The geometric mean of those twenty", "GNU", means, Some(1.0));
}

/// A workspace on a new directory of `count` empty files.
fn with_files<'a>(mirage: &'a Mirage, name: &str, count: usize) -> Workspace<'a> {
    bash(&mirage.files().directory(name), &format!("mkdir d; cd d; seq {count} | xargs -r touch"));
    let workspace = mirage.mount(&[&format!("./{name}@write:/w")]);
    workspace.exec("cd /w").ok();
    workspace
}

fn list_by_pages(workspace: &Workspace, path: &str) {
    let url = format!("http://{}", workspace.mirage().addresses()[0]);
    let mut request =
        ListRequest { workspace: workspace.id.clone(), path: path.into(), ..Default::default() };
    block_on(async {
        let mut files = FileServiceClient::new(mirage_sdk::connect(&url).unwrap());
        loop {
            let page = files.list(request.clone()).await.unwrap().into_inner();
            request.page_token = page.next_page_token;
            if request.page_token.is_empty() {
                break;
            }
        }
    });
}

pub fn file_growth(table: &mut Table) {
    let mirage = Mirage::without_s3(Layout::Separate);
    let run = |workspace: &Workspace, script: &str| time(|| workspace.exec(script).ok());

    let [used, fresh] = ["used", "fresh"].map(|name| with_files(&mirage, name, 0));
    used.exec("touch d/old{1..9000}; sync; rm d/old*; sync").ok();
    let create = |round| format!("for n in {{1..300}}; do touch d/$n-{round}; done");
    let times = in_turns(5, |round| [&used, &fresh].map(|it| run(it, &create(round))));
    table.row(
        "300 new files where 9,000 were synced and removed",
        "in a new place",
        times,
        Some(2.0),
    );

    let sides = [100_000, 10_000].map(|count| with_files(&mirage, &format!("d{count}"), count));
    let list = |workspace: &Workspace| time(|| list_by_pages(workspace, "/w/d"));
    let times = in_turns(3, |_| sides.each_ref().map(list));
    table.row("`List` of 100,000 files, page by page", "of 10,000", times, Some(15.0));

    let bystander = Api::connect(&mirage.mount(&["memory:/m"]));
    let echo = || time(|| bystander.exec("echo x > /m/f", None)).value();
    let is_moved = AtomicBool::new(false);
    let (moving, longest) = thread::scope(|scope| {
        let watcher = scope.spawn(|| {
            std::iter::repeat_with(echo).take_while(|_| !is_moved.load(Relaxed)).fold(0.0, f64::max)
        });
        let moving = run(&sides[0], "mv d e");
        is_moved.store(true, Relaxed);
        (moving, Figure::Seconds(watcher.join().unwrap()))
    });
    let what = "The slowest `echo` beside another workspace's `mv` of 100,000 files";
    table.row(what, "that `mv`", [longest, moving], Some(0.1));
    sides[0].cli("reset", &[]).ok();

    let times = sides.each_ref().map(|workspace| {
        workspace.exec("rm -r d").ok();
        time(|| workspace.sync().ok())
    });
    table.row("The sync of 100,000 deletes", "of 10,000", times, Some(15.0));

    let join = |count| format!(r#"s=; for l in {{1..{count}}}; do s="$s$l"; done; unset s"#);
    let times = in_turns(3, |_| [500_000, 50_000].map(|count| run(&fresh, &join(count))));
    table.row(r#"500,000 turns of `s="$s$l"`"#, "50,000", times, Some(15.0));
}
