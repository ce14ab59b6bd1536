//! One run of a script.

use std::sync::Arc;

use mirage_runtime::{Budget, Files, Registry, Stop};

use crate::session::{self, State};
use crate::state::{Machine, Shell};

const STOPPED_JOBS: &str = "mirage: background jobs were stopped with the script, so files that they \
                            were writing may be incomplete: end a script with `wait` to let them finish\n";

/// The parent of a script's first shell.
const INIT_ID: u32 = 1;

/// A script, and all that it runs with.
pub struct Invocation {
    /// Its text.
    pub script: Vec<u8>,
    /// Its workspace, with descriptors 0 to 2.
    pub files: Files,
    /// Its limits.
    pub budget: Budget,
    /// The commands that are not builtins.
    pub commands: &'static Registry,
    /// What earlier scripts left.
    pub session: State,
    /// Where this call starts, in place of the session's directory. The session keeps it only if the
    /// script runs `cd`.
    pub cwd: Option<String>,
    /// Exported variables for this call. The session keeps one only if the script assigns it.
    pub environment: Vec<(Vec<u8>, Vec<u8>)>,
    /// `$1` and those after it.
    pub args: Vec<Vec<u8>>,
    /// A model has written it. The session then does not keep options such as `set -e`, and background
    /// jobs do not hold the call.
    pub is_for_model: bool,
}

/// What a script that ran to its end leaves.
#[derive(Debug)]
pub struct Outcome {
    /// Its exit status.
    pub status: u8,
    /// The session, in which only the keys of what the script changed differ.
    pub session: State,
}

/// Runs a script on this thread, waits for its background jobs, and closes its descriptors.
///
/// The caller reports a [`Stop`]; every other failure has been printed, and shows in the status.
pub fn run(invocation: Invocation) -> Result<Outcome, Stop> {
    let Invocation {
        script,
        files,
        budget,
        commands,
        mut session,
        cwd,
        environment,
        args,
        is_for_model,
    } = invocation;
    let machine = Machine::new(commands, budget.clone());
    let mut shell = Shell::new(Arc::clone(&machine), files, &budget, INIT_ID);
    shell.args = Arc::new(args);
    let start = session::load(&mut shell, &session, environment);
    let stderr = is_for_model.then(|| shell.files.descriptors.writer(2));
    let mut call_directory = None;
    let result = shell.live(|shell| {
        if let Some(cwd) = cwd {
            shell.start_in(&cwd)?;
            call_directory = Some(Arc::clone(&shell.files.cwd));
        }
        shell.run_script(script.into_iter().filter(|&byte| byte != 0).collect())
    });
    if let Err(why) = result {
        budget.stop(why);
    }
    if let Some(stderr) = stderr {
        start.restore_strictness(&mut shell);
        if machine.stop_jobs() {
            // If the caller has left, there is nobody to tell.
            let _ = stderr.write(STOPPED_JOBS);
        }
    }
    machine.wait_for_threads();
    budget.check()?;
    session::save(&shell, &start, call_directory.as_ref(), &mut session);
    Ok(Outcome { status: result?, session })
}
