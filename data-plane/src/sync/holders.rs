//! Changes that a running script holds up, by a file that it has open or a delete that it has made.
//!
//! Such a script may have been lost with its command plane. So the sync asks it for a sign of life,
//! which comes within a second, and goes on without it if it stays silent.

use std::{collections::BTreeMap, time::Duration};

use mirage_retry::Polling;
use mirage_types::{Errno, Result};
use tokio::time::Instant;

use super::{obstacles::Obstacle, run::Run};
use crate::{
    files::{Operation, changes::Scope, handles},
    journal::SILENCE,
    store::{Exec, ExecId, now},
};

/// A script that was silent only because the data plane was down answers within this time.
const TIME_TO_ANSWER: Duration = Duration::from_secs(4);

/// A sync gives up on files that one new script after another has open.
const LONGEST_WAIT: Duration = Duration::from_secs(30);

const FIRST_PAUSE: Duration = Duration::from_millis(5);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

/// A script that has been asked for a sign of life.
#[derive(Clone, Copy)]
struct Asked {
    at: Instant,
    /// The time of its last sign before that.
    seen: i64,
}

/// What has become of such a script.
#[derive(PartialEq)]
enum Answer {
    Alive,
    /// It has ended, is lost, or has yet to answer.
    NotAlive,
}

impl Run<'_> {
    pub(super) fn hold_open_file(&mut self, path: String, writers: Vec<Option<ExecId>>) {
        if writers.iter().all(|script| script.is_some() && *script == self.own_script) {
            self.own_open_files.insert(path.clone());
        }
        self.fail(
            &path,
            Errno::Busy.because("it is open for writing, and waits for the next sync"),
        );
        self.held.insert(path);
        self.add_holders(writers);
    }

    /// Notes why a change is not published. It is held if that may pass by itself.
    pub(super) fn hold(&mut self, path: String, obstacle: Obstacle) {
        let (why, writers) = match obstacle {
            Obstacle::Path { path: other, writers } => {
                if self.held.contains(&other) || !writers.is_empty() {
                    self.held.insert(path.clone());
                }
                (format!("it waits for {other}, which is not published"), writers)
            }
            Obstacle::Script(script) => {
                self.held.insert(path.clone());
                ("it waits for the script that deleted it to end".to_owned(), vec![Some(script)])
            }
        };
        self.fail(&path, Errno::Busy.because(why));
        self.add_holders(writers);
    }

    fn add_holders(&mut self, writers: Vec<Option<ExecId>>) {
        let others =
            writers.into_iter().flatten().filter(|it| Some(it) != self.own_script.as_ref());
        self.holders.extend(others);
    }

    /// Tries the held changes again, until every script that still holds one is known to be alive.
    pub(super) async fn outwait_holders(&mut self) -> Result<()> {
        let start = Instant::now();
        let mut asked = BTreeMap::new();
        let mut polling = Polling::new(FIRST_PAUSE, LONGEST_PAUSE);
        while !self.holders.is_empty() && start.elapsed() < LONGEST_WAIT {
            let mut are_all_alive = true;
            for script in std::mem::take(&mut self.holders) {
                let earlier = asked.get(&script).copied();
                let (answer, question) =
                    self.workspace.write_now(|op| ask(op, &script, earlier))?;
                are_all_alive &= answer == Answer::Alive;
                asked.extend(question.map(|question| (script, question)));
            }
            if are_all_alive {
                break;
            }
            polling.wait().await;
            let held = std::mem::take(&mut self.held);
            self.problems.retain(|path, _| !held.contains(path));
            self.round(&Scope::Paths(held.into_iter().collect())).await?;
        }
        Ok(())
    }
}

/// Asks a script for a sign of life, or sees what came of asking `earlier`.
fn ask(
    op: &mut Operation<'_>,
    script: &ExecId,
    earlier: Option<Asked>,
) -> Result<(Answer, Option<Asked>)> {
    let close_its_files = |op: &mut Operation<'_>| {
        handles::close_abandoned(op, |file| file.exec.as_ref() == Some(script))
    };
    let Some(exec) = op.tx.exec(script)? else {
        close_its_files(op)?;
        return Ok((Answer::NotAlive, None));
    };
    let seen = exec.seen;
    let Some(asked) = earlier else {
        op.tx.put_exec(Exec { is_asked: true, ..exec });
        return Ok((Answer::NotAlive, Some(Asked { at: Instant::now(), seen })));
    };
    if seen != asked.seen {
        return Ok((Answer::Alive, None));
    }
    if now() - seen > SILENCE && asked.at.elapsed() > TIME_TO_ANSWER {
        tracing::info!(workspace = %op.workspace.id(), "a silent script is taken to be lost");
        close_its_files(op)?;
        // Whatever it may still try is refused.
        op.tx.put_exec(Exec { expires: now(), ..exec });
    }
    Ok((Answer::NotAlive, None))
}
