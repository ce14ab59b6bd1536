//! Cold work on a bucket, beside rclone and s5cmd. The relay runs in this process, which must be optimised.

use std::{fs, sync::Arc, time::Duration};

use bytes::Bytes;
use mirage_tests::{
    BUCKET, Layout, Mirage, Relay, Scratch, Store, closed_endpoint, samples::noise,
};

use crate::{
    data::tree,
    peers::Tools,
    report::{Goal, Report},
    settings::{Settings, scaled},
    timing::{Answer, Entry, Failure, Order, Race, Runner, Sample, Stopwatch},
};

pub const NAMES: [&str; 5] = ["s3-cat", "s3-grep", "s3-find", "sync-large", "sync-files"];

const DELAY: Duration = Duration::from_millis(20);

/// The seconds after which a system gets no more rounds of a job, preparation included.
const ALLOWANCE: u64 = 10;

/// rclone takes any of its flags from a variable. It skips the requests that this job does not need.
const RCLONE: [(&str, &str); 7] = [
    ("RCLONE_CONFIG", "/dev/null"),
    ("RCLONE_S3_PROVIDER", "Minio"),
    ("RCLONE_S3_ENV_AUTH", "true"),
    ("RCLONE_S3_NO_CHECK_BUCKET", "true"),
    ("RCLONE_S3_NO_HEAD", "true"),
    ("RCLONE_S3_DISABLE_CHECKSUM", "true"),
    ("RCLONE_USE_SERVER_MODTIME", "true"),
];

/// One job as a script for each system. The peers run theirs in an empty directory.
struct Job {
    title: String,
    /// In the bucket, with the local files at `/d`. For an upload, it stages what `sync` publishes.
    mirage: &'static str,
    /// `$FILES` is the local files.
    rclone: &'static str,
    s5cmd: &'static str,
    outcome: Outcome,
}

enum Outcome {
    Prints(Answer),
    /// These objects are below `out/`.
    Uploads(Vec<(String, Bytes)>),
}

struct Bench {
    tools: Tools,
    stopwatch: Stopwatch,
    store: Store,
    files: Arc<Scratch>,
}

/// MinIO with its objects in the page cache, and as little work of its own as it allows.
pub fn start_minio(tools: &Tools) -> Store {
    let variables = [("MINIO_API_ODIRECT", "off"), ("MINIO_SCANNER_SPEED", "slowest")];
    Store::minio_with(&tools.minio(), &variables)
}

impl Bench {
    /// Puts in place what the job of this name reads.
    fn prepare(&self, name: &str, scale: f64) -> Job {
        let size = scaled(1_000_000_000, scale);
        let count = scaled(2000, scale);
        let write_tree = || {
            let objects: Vec<_> = tree(count).map(|(key, text)| (key, Bytes::from(text))).collect();
            objects.iter().for_each(|(name, text)| drop(self.files.write(name, text)));
            objects
        };
        match name {
            "s3-cat" => {
                let content = noise(1, size);
                let outcome = Outcome::Prints(Answer::of(&content, Order::Fixed));
                self.store.put("large", content);
                Job {
                    title: format!("`cat` of {} MB", size / 1_000_000),
                    mirage: "cat large",
                    rclone: "rclone cat :s3:data/large",
                    s5cmd: "s5cmd cat --concurrency 4 --part-size 16 s3://data/large",
                    outcome,
                }
            }
            "s3-grep" => {
                self.store.put_all(write_tree());
                let gnu =
                    self.tools.bash(self.files.path(), &closed_endpoint(), "grep -r TODO tree");
                Job {
                    title: format!("`grep -r` over {count} objects"),
                    mirage: "grep -r TODO tree",
                    rclone: "rclone copy --transfers 64 --fast-list --no-check-dest --inplace \
                        --ignore-checksum --s3-no-head-object --local-no-set-modtime \
                        :s3:data/tree/ tree && grep -r TODO tree",
                    s5cmd: "s5cmd --log error --numworkers 64 cp 's3://data/tree/*' tree/ \
                        && grep -r TODO tree",
                    outcome: Outcome::Prints(self.stopwatch.answer(gnu, Order::Any)),
                }
            }
            "s3-find" => {
                let count = scaled(100_000, scale);
                Job {
                    title: format!("`find` over {count} keys"),
                    mirage: "cd keys; find . -type f | cut -c3-",
                    rclone: "rclone lsf -R --files-only --disable ListR --checkers 16 :s3:data/keys",
                    s5cmd: "s5cmd ls 's3://data/keys/*' | awk '{ print $NF }'",
                    outcome: Outcome::Prints(self.seed_keys(count)),
                }
            }
            "sync-large" => {
                let content = noise(1, size);
                self.files.write("large", &content);
                Job {
                    title: format!("sync of {} MB", size / 1_000_000),
                    mirage: "mkdir out; cp /d/large out",
                    rclone: "rclone copy --no-check-dest --ignore-checksum --s3-chunk-size 16M \
                        --s3-upload-concurrency 8 \"$FILES/large\" :s3:data/out",
                    s5cmd: "s5cmd --log error cp --concurrency 8 --part-size 16 \
                        \"$FILES/large\" s3://data/out/",
                    outcome: Outcome::Uploads(vec![("large".into(), content.into())]),
                }
            }
            _ => Job {
                title: format!("sync of {count} files"),
                mirage: "mkdir out; cp -r /d/tree out",
                rclone: "rclone copy --transfers 64 --no-check-dest --ignore-checksum \
                    \"$FILES/tree\" :s3:data/out/tree",
                s5cmd: "s5cmd --log error --numworkers 64 cp \"$FILES/tree\" s3://data/out/",
                outcome: Outcome::Uploads(write_tree()),
            },
        }
    }

    /// Makes keys below `keys/`, 500 to a directory, and gives their listing.
    ///
    /// A put for each would take minutes. MinIO keeps a small object in one file that does not hold
    /// its key, so one is put and its file is copied.
    fn seed_keys(&self, count: usize) -> Answer {
        self.store.put("model", "x");
        let bucket = self.store.drive().join(BUCKET);
        let model = fs::read(bucket.join("model/xl.meta")).unwrap();
        let mut listing = String::new();
        for key in (0..count).map(|number| format!("d{}/k{number}", number / 500)) {
            let directory = bucket.join("keys").join(&key);
            fs::create_dir_all(&directory).unwrap();
            fs::write(directory.join("xl.meta"), &model).unwrap();
            listing.extend([&key, "\n"]);
        }
        Answer::of(listing.as_bytes(), Order::Any)
    }

    /// Runs one system's turn, then checks and removes what it uploaded.
    fn turn(
        &self,
        job: &Job,
        run: impl FnOnce(Answer) -> Result<Sample, Failure>,
    ) -> Result<Sample, Failure> {
        // So that no system pays for writing back what another left.
        rustix::fs::sync();
        let objects = match &job.outcome {
            Outcome::Prints(answer) => return run(*answer),
            Outcome::Uploads(objects) => objects,
        };
        let sample = run(Answer::ANY);
        let found = self.store.get_all("out/");
        // Behind MinIO's back, as `seed_keys` explains.
        let _ = fs::remove_dir_all(self.store.drive().join(BUCKET).join("out"));
        let sample = sample?;
        match objects
            .iter()
            .find(|(key, content)| found.get(&format!("out/{key}")) != Some(content))
        {
            Some((key, _)) => Err(Failure::Wrong(format!("{key} is missing or differs"))),
            None => Ok(sample),
        }
    }

    /// Also gives the seconds that Mirage took to stage an upload, in each round.
    fn race(
        &self,
        settings: &Settings,
        job: &Job,
        endpoint: &str,
        title: &str,
    ) -> (Race, Vec<f64>) {
        let mut staging = Vec::new();
        let mut runners = Vec::new();
        for (system, script) in [("rclone", job.rclone), ("s5cmd", job.s5cmd)] {
            let run = move |watch| {
                let directory = Scratch::default();
                let mut bash = self.tools.bash(directory.path(), endpoint, script);
                bash.envs(RCLONE).env("FILES", self.files.path());
                bash.envs([("RCLONE_S3_ENDPOINT", endpoint), ("S3_ENDPOINT_URL", endpoint)]);
                self.turn(job, |answer| {
                    self.stopwatch.run(bash, answer, watch, Stopwatch::PATIENCE)
                })
            };
            if settings.has_system(system) {
                runners.push(Runner::cold(system, run).within(ALLOWANCE));
            }
        }
        let run = |watch| {
            // New planes with a new state directory have nothing cached.
            let mirage = Mirage::among(self.files.clone(), Layout::Separate, endpoint);
            let workspace = mirage.mount(&["s3://data@write:/s3", "local:/d"]).id;
            self.turn(job, |answer| {
                let exec = ["exec", &workspace, "--cwd", "/s3", job.mirage];
                let sample = self.stopwatch.run_mirage(&mirage, &exec, answer, watch)?;
                if matches!(job.outcome, Outcome::Prints(_)) {
                    return Ok(sample);
                }
                staging.push(sample.seconds);
                self.stopwatch.run_mirage(&mirage, &["sync", &workspace], answer, watch)
            })
        };
        runners.push(Runner::cold("Mirage", run).within(ALLOWANCE));
        (Race::run(title, settings.rounds(3), runners), staging)
    }
}

/// The same race with the time of `cp` added to that of Mirage's `sync`.
fn with_staging(race: &Race, staging: &[f64]) -> Race {
    let mut entries: Vec<Entry> = race.entries.clone();
    let ours = entries.last_mut().unwrap();
    ours.seconds.iter_mut().zip(staging).for_each(|(sync, copy)| *sync += copy);
    Race::of(&format!("`cp` and {}", race.title), entries)
}

pub fn minio(settings: &Settings, report: &mut Report) {
    let tools = Tools::install(settings);
    report.versions = tools.packages(&["minio-server", "rclone", "s5cmd"]);
    let store = start_minio(&tools);
    let relay = Relay::delaying(store.endpoint().trim_start_matches("http://"), DELAY);
    let routes =
        [("direct", store.endpoint().into()), ("+20 ms", format!("http://{}", relay.address()))];
    let bench = Bench { tools, stopwatch: Stopwatch::new(), store, files: Arc::default() };
    for name in NAMES.into_iter().filter(|name| settings.has_workload(name)) {
        let job = bench.prepare(name, settings.scale);
        for (route, endpoint) in &routes {
            let (race, staging) =
                bench.race(settings, &job, endpoint, &format!("{}, {route}", job.title));
            let whole = (!staging.is_empty()).then(|| with_staging(&race, &staging));
            report.duel(race, Goal::AtMost(1.0));
            report.races.extend(whole);
        }
    }
}
