//! Publishing to `github://`.

use mirage_tests::services::{Answer, GitHub};
use serde_json::json;

use super::signing_in::signed_in;

const MOUNT: &[&str] = &["github://acme/shop@main@write:/g"];
const LOG: &str = "git fsck --no-dangling >&2; git log --format=%s";
const FILES: &str = "git grep '' HEAD | cut -d: -f2- | xargs";

#[test]
#[ignore = "needs git"]
fn a_sync_is_one_commit_with_the_tree_that_git_would_make() {
    let github = GitHub::start(
        "mkdir -p d/e gone moved; for f in a b file mode run d/e/f gone/x moved/y; do echo $f > $f; done
         chmod +x run moved/y",
    );
    let script = "echo more >> a; rm -r b gone file d; mkdir file; echo in > file/in; echo flat > d
        mv moved there; chmod +x mode; echo new > run; ln -s a link; : > empty; mkdir hollow
        printf '\\377\\0' > binary; seq 100000 > large; mkdir many; for n in {1..9}; do echo é$n > many/$n; done";
    let mirage = signed_in("GITHUB", &github);
    let workspace = mirage.mount(MOUNT);
    workspace.exec(&format!("cd /g; {script}")).ok();
    let synced = workspace.sync();
    assert!(synced.succeeded() && synced.stderr.contains("no empty directories"), "{synced}");
    assert_eq!(workspace.status(), [""; 0]);
    assert_eq!(github.bash(LOG), "Update 24 files\nFirst\n");
    let expected = github.bash(&format!("{script}; git add -A; git write-tree"));
    assert_eq!(github.bash("git rev-parse HEAD^{tree}"), expected);
    let uploads = github.take_requests().into_iter().filter(|it| it.starts_with("POST"));
    assert_eq!(uploads.filter(|line| line.contains("/blobs")).count(), 3);

    workspace.exec("echo again >> a; sync; touch run; echo in > file/in; sync").ok();
    assert_eq!(github.bash(LOG), "Update a\nUpdate 24 files\nFirst\n");
}

#[test]
#[ignore = "needs git"]
fn a_branch_that_has_moved_keeps_its_commits_and_only_files_that_both_changed_conflict() {
    let github = GitHub::start("for f in both ours theirs old late; do echo base > $f; done");
    let mirage = signed_in("GITHUB", &github);
    let workspace = mirage.mount(MOUNT);
    workspace.exec("cd /g; echo we | tee both ours same; mv old taken").ok();
    github.their_commit("echo they | tee both theirs taken; echo we > same")();
    github.before("PATCH", github.their_commit("echo they > late"));
    workspace.sync().failed();
    assert_eq!(github.bash(LOG), "Update ours\nTheirs\nTheirs\nFirst\n");
    assert_eq!(
        github.bash(FILES),
        "both:they late:they old:base ours:we same:we taken:they theirs:they\n"
    );
    let conflicts: Vec<_> =
        workspace.status().into_iter().filter(|it| it.starts_with("conflict")).collect();
    assert_eq!(conflicts, ["conflict /g/both", "conflict /g/same", "conflict /g/taken"]);
    assert_eq!(workspace.exec("cat both theirs").ok(), "we\nthey\n");

    workspace.exec("echo we > late").ok();
    workspace.cli("sync", &["--ours"]).ok();
    assert_eq!(github.bash("git log -2 --format=%s"), "Update 4 files\nUpdate ours\n");
    assert_eq!(github.bash(FILES), "both:we late:we ours:we same:we taken:base theirs:they\n");
}

#[test]
#[ignore = "needs git"]
fn a_commit_whose_reply_is_lost_is_not_made_again() {
    let github = GitHub::start("echo base > a");
    let mirage = signed_in("GITHUB", &github);
    let workspace = mirage.mount(MOUNT);
    // Once it is reverted, only the commit's message tells that the change has arrived.
    workspace.exec("echo we >> /g/a").ok();
    github.lose_reply("PATCH", github.their_commit("echo base > a"));
    workspace.sync().ok();
    assert_eq!(github.bash(LOG), "Theirs\nUpdate a\nFirst\n");

    // This time the sync ends without knowing, and a new process has to find out.
    workspace.exec("echo we >> /g/a").ok();
    github.lose_reply("PATCH", github.their_commit("echo base > a"));
    let limited = Answer::json(429, json!({ "message": "rate limit" })).with("retry-after", 600);
    github.answer_once("PATCH", limited);
    assert!(workspace.sync().failed().contains("rate limit"));
    mirage.restart();
    workspace.sync().ok();
    assert_eq!(github.bash(LOG), "Theirs\nUpdate a\nTheirs\nUpdate a\nFirst\n");
    assert_eq!(workspace.status(), [""; 0]);
}

#[test]
#[ignore = "needs git"]
fn what_github_refuses_stays_staged() {
    let github = GitHub::start(
        "mkdir sub; git update-index --add --cacheinfo 160000,1111111111111111111111111111111111111111,sub",
    );
    let mirage = signed_in("GITHUB", &github);
    let workspace = mirage.mount(MOUNT);
    workspace.exec("cd /g; mkdir d; echo we | tee a d/b sub/c .git").ok();
    github.their_commit("echo they > d")();
    let protected = json!({ "message": "Changes must be made through a pull request." });
    github.answer_once("PATCH", Answer::json(422, protected));
    let refused = workspace.sync();
    for cause in ["pull request", "submodule", "named .git", "a file in place of its directory"] {
        assert!(refused.failed().contains(cause), "{refused}");
    }
    workspace.sync().failed();
    assert_eq!(github.bash(FILES), "a:we d:they\n");
    assert_eq!(workspace.exec("cat sub/c .git").ok(), "we\nwe\n");
    mirage.cli(&["doctor", MOUNT[0]]).ok();
    assert_eq!(github.bash(LOG), "Add a\nTheirs\nFirst\n");
}

#[test]
#[ignore = "needs git"]
fn lines_are_merged_and_each_close_may_be_a_commit() {
    let github = GitHub::start("seq 9 > a");
    let mirage = signed_in("GITHUB", &github);
    let workspace = mirage.mount(MOUNT);
    workspace.exec("sed -i s/1/we/ /g/a; echo we > /g/b").ok();
    github.their_commit("sed -i s/9/they/ a")();
    workspace.cli("sync", &["--merge"]).ok();
    assert_eq!(github.bash("git show HEAD:a | xargs"), "we 2 3 4 5 6 7 8 they\n");

    let script = "mkdir /g/d; echo we > /g/d/c; mv /g/b /g/d";
    mirage.cli(&["run", "--sync-policy", "immediate", "-m", MOUNT[0], script]).ok();
    assert_eq!(github.bash(LOG), "Update 2 files\nAdd d/c\nUpdate 2 files\nTheirs\nFirst\n");
}

#[test]
#[ignore = "needs git"]
fn what_the_api_refuses_is_named() {
    let github = GitHub::start("echo one > a");
    let mirage = signed_in("GITHUB", &github);
    let workspace = mirage.mount(&["github://acme/shop@write:/g"]);
    workspace
        .exec("mkdir -p /g/.github/workflows; echo 'on: push' > /g/.github/workflows/ci.yml")
        .ok();
    let refusal = serde_json::json!({ "message": "Not Found" });
    github.answer_once(
        "POST /repos/acme/shop/git/trees",
        mirage_tests::services::Answer::json(404, refusal),
    );
    assert!(workspace.sync().failed().contains("the permission 'workflows'"));
    workspace.sync().ok();
    workspace.exec("head -c 41M /dev/zero > /g/large").ok();
    assert!(workspace.sync().failed().contains("no file over 40 MiB"));
}
