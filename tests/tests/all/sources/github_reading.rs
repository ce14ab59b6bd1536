//! Reading `github://`.

use mirage_tests::{
    Layout, Mirage, closed_endpoint,
    services::{Answer, GitHub, REPOSITORY},
};
use serde_json::json;

use super::signing_in::signed_in;

const MOUNT: &[&str] = &["github://acme/shop:/g"];

#[test]
#[ignore = "needs git"]
fn the_tree_is_that_of_a_checkout_even_where_listings_are_truncated() {
    let github = GitHub::start(
        "mkdir -p a/b/c a-b 'o dd' sub; for n in 1 2 3 4; do echo $n | tee a/$n a/b/$n a/b/c/$n; done
         echo x > a-b/x; : > empty; printf '\\377\\0' > 'o dd/é#?%2F'; echo 'echo ran' > run; chmod +x run
         ln -s a/b link; git update-index --add --cacheinfo 160000,1111111111111111111111111111111111111111,sub",
    );
    let mirage = signed_in("GITHUB", &github);
    let script = "find . -name .git -prune -o -type d -print -o -printf '%p %y %m %s %l\\n' | sort
        find . -name .git -prune -o -type f -exec cksum {} + | sort; cat link/c/2";
    let expected = github.bash(&format!("chmod -R go-w .; {script}"));
    for limit in [100, 9] {
        github.truncate_above(limit);
        assert_eq!(mirage.run(MOUNT, &format!("cd /g; {script}")).ok(), expected);
    }
    assert_eq!(mirage.run(&["github://acme/shop@exec:/g"], "/g/run").ok(), "ran\n");
    github.truncate_above(2);
    mirage.run(MOUNT, "ls /g").refused("only part of this directory");
}

#[test]
#[ignore = "needs git"]
fn a_mount_follows_a_branch_a_tag_or_a_commit() {
    let github = GitHub::start("mkdir docs; echo one > docs/a");
    let first = github.bash("git tag -am Tag v1; git branch release/1; git rev-parse HEAD");
    let mirage = signed_in("GITHUB", &github);
    let mounts =
        [":/main", "/docs@release/1:/branch", "@v1:/tag", &format!("@{}:/commit", first.trim())];
    let mounts = mounts.map(|rest| format!("{REPOSITORY}{rest}"));
    let workspace = mirage.mount(&mounts.each_ref().map(String::as_str));
    let script = "cat /main/docs/a /branch/a /tag/docs/a /commit/docs/a | xargs";
    assert_eq!(workspace.exec(script).ok(), "one one one one\n");
    github.their_commit("echo two > docs/a")();
    assert_eq!(workspace.exec(script).ok(), "two one one one\n");
    for (rest, cause) in [
        ("@wirte", "no branch, tag or commit 'wirte'"),
        ("@v1@write", "writing takes a branch"),
        ("/docs/a", "no directory docs/a"),
        ("ping", "no repository acme/shopping"),
    ] {
        mirage.cli(&["mount", &format!("{REPOSITORY}{rest}:/g")]).refused(cause);
    }
}

#[test]
#[ignore = "needs git"]
fn a_small_search_fetches_each_blob_once_however_large() {
    let github = GitHub::start(
        "for n in $(seq 20); do mkdir -p d$n/e; echo needle $n > d$n/e/f; done; seq 600000 > large",
    );
    let mirage = signed_in("GITHUB", &github);
    let workspace = mirage.mount(MOUNT);
    github.take_requests();
    let script = "tail -n 1 /g/large; tail -c +1048570 /g/large | head -c 20; cksum < /g/large";
    let expected = github.bash(&script.replace("/g/", ""));
    for blobs in [21, 0] {
        assert_eq!(workspace.exec("grep -r needle /g | wc -l").ok(), "20\n");
        assert_eq!(workspace.exec(script).ok(), expected);
        let requests = github.take_requests();
        assert_eq!(requests.iter().filter(|line| line.contains("/blobs/")).count(), blobs);
        assert!(requests.len() <= blobs + 15, "{requests:#?}");
    }
    let cold = mirage.run(MOUNT, "tail -n 1 /g/large; head -n 1 /g/large");
    assert_eq!(cold.ok(), "600000\n1\n");
}

#[test]
#[ignore = "needs git"]
fn a_rate_limit_is_told_from_a_refusal() {
    let github = GitHub::start("echo one > a");
    let mirage = signed_in("GITHUB", &github);
    let failure = |status, message| Answer::json(status, json!({ "message": message }));
    let spent = |reset: u64| {
        let limited = failure(403, "API rate limit exceeded").with("x-ratelimit-remaining", 0);
        limited.with("x-ratelimit-reset", reset)
    };
    let secondary = failure(403, "You have exceeded a secondary rate limit").with("retry-after", 1);
    for answer in [secondary, spent(1), failure(502, "Server Error")] {
        github.answer_once("/blobs/", answer);
    }
    assert_eq!(mirage.run(MOUNT, "cat /g/a").ok(), "one\n");
    for (answer, cause) in [
        (spent(99_999_999_999), "rate limit is used up"),
        (failure(403, "Resource not accessible by integration"), "not accessible"),
        (failure(401, "Bad credentials"), "expired or revoked"),
        (failure(301, "Moved Permanently"), "renamed or moved"),
        (Answer::json(200, json!({ "encoding": "base64" })), "another size"),
    ] {
        github.answer_once("/blobs/", answer);
        mirage.run(MOUNT, "cat /g/a").refused(cause);
    }
}

#[test]
#[ignore = "needs git"]
fn a_search_of_two_thousand_files_fetches_one_archive() {
    let github = GitHub::start(
        "for d in $(seq 40); do mkdir -p d$d/e; for n in $(seq 50); do echo word $d $n > d$d/e/$n; done; done
         echo 'word $Format:%H$' > rewritten; echo word > left-out; seq 200000 > large
         printf 'rewritten export-subst\\nleft-out export-ignore\\n' > .gitattributes",
    );
    let mirage = signed_in("GITHUB", &github);
    let script = "grep -r -e word -e 199999 * | sort | cksum";
    for search in ["grep -r -e word -e 199999 /g", "ls /g > /dev/null; rg -e word -e 199999 /g"] {
        let workspace = mirage.mount(MOUNT);
        github.take_requests();
        let found = workspace.exec(&format!("{search} | cut -c4- | sort | cksum"));
        assert_eq!(found.ok(), github.bash(script));
        let requests = github.take_requests();
        assert!(requests.len() < 10, "{requests:#?}");
        mirage.cli(&["quit"]).ok();
    }

    github.answer_once("/tarball/", Answer::json(404, json!({ "message": "Not Found" })));
    assert_eq!(mirage.run(MOUNT, "grep -r word /g/d1 | wc -l").ok(), "50\n");
}

#[test]
#[ignore = "needs git"]
fn without_a_token_the_branch_is_not_asked_about_at_each_open() {
    let github = GitHub::start("echo one > a");
    github.make_public();
    let mirage = Mirage::with_variables(
        Layout::Embedded,
        &closed_endpoint(),
        &[("GITHUB_API_URL", github.url())],
    );
    assert_eq!(mirage.run(MOUNT, "for n in {1..70}; do cat /g/a; done | wc -l").ok(), "70\n");
    let requests = github.take_requests();
    assert!(requests.len() <= 5, "{requests:#?}");
}
