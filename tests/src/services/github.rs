//! GitHub's REST API for git's objects, over a real repository. It needs `git`.

use std::{
    io::Write,
    ops::Deref,
    process::{Command, Stdio},
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
};

use data_encoding::BASE64;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::mock::{Answer, Asked, Mock, TOKEN};
use crate::{Scratch, closed_endpoint, isolate, output};

/// The only repository. Its default branch is `main`.
pub const REPOSITORY: &str = "github://acme/shop";

/// A server, and a working tree through which someone else commits.
pub struct GitHub {
    mock: Mock,
    repository: Arc<Repository>,
}

struct Repository {
    home: Scratch,
    /// The most entries in a listing.
    limit: AtomicUsize,
    index: Mutex<()>,
    is_public: AtomicBool,
}

impl Deref for GitHub {
    type Target = Mock;

    fn deref(&self) -> &Mock {
        &self.mock
    }
}

impl GitHub {
    /// Starts one whose first commit has what `script` makes.
    pub fn start(script: &str) -> Self {
        let (home, index, is_public) = Default::default();
        let repository = Arc::new(Repository { home, limit: 100_000.into(), index, is_public });
        repository.bash(&format!("git init -qb main\n{script}\ngit add -A; git commit -qm First"));
        let model = repository.clone();
        Self { mock: Mock::start(move |asked| model.answer(asked)), repository }
    }

    /// Runs a script in the repository, and gives its output.
    #[track_caller]
    pub fn bash(&self, script: &str) -> String {
        self.repository.bash(script)
    }

    /// Work that commits what `script` changes, as someone else.
    pub fn their_commit(&self, script: &str) -> impl FnOnce() + Send + use<> {
        let repository = self.repository.clone();
        let script = format!("git reset -q --hard\n{script}\ngit add -A; git commit -qm Theirs");
        move || drop(repository.bash(&script))
    }

    /// Lets it be read without a token.
    pub fn make_public(&self) {
        self.repository.is_public.store(true, Relaxed);
    }

    /// Truncates listings of more entries than this.
    pub fn truncate_above(&self, entries: usize) {
        self.repository.limit.store(entries, Relaxed);
    }
}

fn refusal(status: u16, message: &str) -> Answer {
    Answer::json(status, json!({ "message": message, "status": status.to_string() }))
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl Repository {
    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        isolate(&mut command, self.home.path(), &closed_endpoint());
        for role in ["AUTHOR", "COMMITTER"] {
            command.env(format!("GIT_{role}_NAME"), "test");
            command.env(format!("GIT_{role}_EMAIL"), "test@example.com");
        }
        command.env("GIT_CONFIG_NOSYSTEM", "1").current_dir(self.home.directory("shop"));
        command
    }

    #[track_caller]
    fn bash(&self, script: &str) -> String {
        output(self.command("bash").args(["-ec", script]), b"").ok()
    }

    fn run(&self, arguments: &[&str], input: &[u8]) -> Option<Vec<u8>> {
        let mut command = self.command("git");
        command.args(arguments).env("GIT_INDEX_FILE", self.home.path().join("index"));
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.spawn().unwrap();
        child.stdin.take().unwrap().write_all(input).unwrap();
        Some(child.wait_with_output().unwrap()).filter(|it| it.status.success()).map(|it| it.stdout)
    }

    fn git(&self, arguments: &[&str], input: &[u8]) -> Option<String> {
        self.run(arguments, input).map(|out| String::from_utf8_lossy(&out).trim_end().to_owned())
    }

    fn answer(&self, asked: &Asked) -> Answer {
        if asked.header("user-agent").is_empty() {
            return refusal(403, "Request forbidden by administrative rules");
        }
        // An archive is served by another host, at a URL that needs no token.
        if let Some(commit) = asked.path.strip_prefix("/codeload/") {
            let archive =
                self.run(&["archive", "--format=tar.gz", "--prefix=acme-shop/", commit], b"");
            return match archive.filter(|_| asked.header("authorization").is_empty()) {
                Some(archive) => Answer::bytes(200, archive),
                None => refusal(400, "Bad Request"),
            };
        }
        let route =
            match (asked.header("authorization"), asked.path.strip_prefix("/repos/acme/shop")) {
                ("", route) if self.is_public.load(Relaxed) => route,
                ("", _) | (_, None) => None,
                (given, route) if given == format!("Bearer {TOKEN}") => route,
                _ => return refusal(401, "Bad credentials"),
            };
        route
            .filter(|route| route.is_empty() || route.starts_with('/'))
            .and_then(|route| self.route(asked, route))
            .unwrap_or_else(|| refusal(404, "Not Found"))
    }

    fn route(&self, asked: &Asked, route: &str) -> Option<Answer> {
        let json = &asked.json;
        let names = route.split('/').skip(1).collect::<Vec<_>>();
        let made = |sha: Option<String>| match sha {
            Some(sha) => Answer::json(201, json!({ "sha": sha })),
            None => refusal(422, "GitRPC::BadObjectState"),
        };
        let tagged = |sha: &str, answer: Answer| match format!("W/\"{sha}\"") {
            tag if tag == asked.header("if-none-match") => Answer::bytes(304, ""),
            tag => answer.with("etag", tag),
        };
        Some(match (asked.method.as_str(), names.as_slice()) {
            ("GET", []) => Answer::json(200, json!({ "default_branch": "main" })),
            ("GET", ["git", "ref", name @ ..]) => {
                let name = format!("refs/{}", name.join("/"));
                let sha = self.git(&["show-ref", "--verify", "--hash", &name], b"")?;
                let object = json!({ "type": "commit", "sha": sha });
                tagged(&sha, Answer::json(200, json!({ "ref": name, "object": object })))
            }
            ("GET", ["tarball", commit]) => {
                Answer::bytes(302, "").with("location", format!("/codeload/{commit}"))
            }
            ("GET", ["commits"]) => self.history(asked)?,
            ("GET", ["commits", name @ ..]) if asked.header("accept").ends_with(".sha") => {
                let name = format!("{}^{{commit}}", name.join("/"));
                match self.git(&["rev-parse", "--verify", &name], b"") {
                    Some(sha) => tagged(&sha, Answer::bytes(200, sha.clone())),
                    None => refusal(422, "No commit found for SHA"),
                }
            }
            ("GET", ["git", "commits", sha]) => {
                let shown = self.git(&["show", "-s", "--format=%T %cI", sha], b"")?;
                let (tree, date) = shown.split_once(' ')?;
                let committer = json!({ "name": "test", "date": date });
                Answer::json(
                    200,
                    json!({ "sha": sha, "tree": { "sha": tree }, "committer": committer }),
                )
            }
            ("GET", ["git", "trees", sha]) => {
                self.list(sha, asked.argument("recursive").is_some())?
            }
            ("GET", ["git", "blobs", sha]) if asked.header("accept").contains(".raw") => {
                Answer::bytes(200, self.run(&["cat-file", "blob", sha], b"")?)
            }
            ("POST", ["git", "blobs"]) if json["encoding"] == "base64" => {
                made(self.blob(&BASE64.decode(text(&json["content"]).as_bytes()).ok()?))
            }
            ("POST", ["git", "trees"]) => made(self.make_tree(json)),
            ("POST", ["git", "commits"]) => {
                let arguments =
                    ["commit-tree", text(&json["tree"]), "-p", text(&json["parents"][0])];
                made(self.git(&arguments, text(&json["message"]).as_bytes()))
            }
            ("PATCH", ["git", "refs", name @ ..]) => {
                let name = format!("refs/{}", name.join("/"));
                let new = text(&json["sha"]);
                let old = self.git(&["rev-parse", "--verify", &name], b"")?;
                let may = json["force"] == true
                    || self.git(&["merge-base", "--is-ancestor", &old, new], b"").is_some();
                match may && self.git(&["update-ref", &name, new, &old], b"").is_some() {
                    true => Answer::json(200, json!({ "ref": name, "object": { "sha": new } })),
                    false => refusal(422, "Update is not a fast forward"),
                }
            }
            _ => return None,
        })
    }

    fn blob(&self, content: &[u8]) -> Option<String> {
        self.git(&["hash-object", "-w", "--stdin"], content)
    }

    fn history(&self, asked: &Asked) -> Option<Answer> {
        let [size, page] = ["per_page", "page"].map(|it| asked.argument(it)?.parse::<usize>().ok());
        let log = self.git(&["log", "-z", "--format=%B", asked.argument("sha")?], b"")?;
        let messages = log.split_terminator('\0').skip((page? - 1) * size?).take(size?);
        Some(Answer::json(200, messages.map(|it| json!({ "commit": { "message": it } })).collect()))
    }

    fn list(&self, sha: &str, is_recursive: bool) -> Option<Answer> {
        let listed =
            self.git(&["ls-tree", if is_recursive { "-zlrt" } else { "-zl" }, sha], b"")?;
        let entry = |line: &str| {
            let (fields, path) = line.split_once('\t').unwrap();
            let fields: Vec<_> = fields.split_whitespace().collect();
            let mut entry =
                json!({ "path": path, "mode": fields[0], "type": fields[1], "sha": fields[2] });
            if let Ok(size) = fields[3].parse::<u64>() {
                entry["size"] = size.into();
            }
            entry
        };
        let mut tree: Vec<_> = listed.split_terminator('\0').map(entry).collect();
        let truncated = tree.len() > self.limit.load(Relaxed);
        tree.truncate(self.limit.load(Relaxed));
        Some(Answer::json(200, json!({ "sha": sha, "tree": tree, "truncated": truncated })))
    }

    fn make_tree(&self, request: &Value) -> Option<String> {
        let _alone = self.index.lock();
        self.git(&["read-tree", text(&request["base_tree"])], b"")?;
        let before = self.git(&["ls-files", "-z"], b"")?;
        let mut lines = String::new();
        for entry in request["tree"].as_array()? {
            let path = text(&entry["path"]);
            let mode = text(&entry["mode"]);
            let line = match (entry.get("content"), entry.get("sha")) {
                (Some(content), None) => format!("{mode} {}", self.blob(text(content).as_bytes())?),
                (None, Some(Value::String(sha))) => format!("{mode} {sha}"),
                // To delete what is not there is an error.
                (None, Some(Value::Null)) if before.split('\0').any(|it| it == path) => {
                    format!("0 {}", "0".repeat(40))
                }
                _ => return None,
            };
            lines += &format!("{line}\t{path}\0");
        }
        self.git(&["update-index", "-z", "--index-info"], lines.as_bytes())?;
        self.git(&["write-tree"], b"")
    }
}
