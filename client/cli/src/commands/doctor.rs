//! `doctor`: what keeps the planes, or a mount, from working.

use mirage_sdk::{Errno, Error, Finding, Printable, Result, Verdict};
use serde::Serialize;

use crate::{
    describe,
    flags::{Format, Settings},
    home::Home,
    planes::Planes,
    print,
};

#[derive(Serialize)]
struct Line {
    /// A mount's prefix, or `mirage`.
    subject: String,
    #[serde(flatten)]
    finding: Finding,
}

fn failure(check: &str, error: &Error) -> Finding {
    let finding = Finding::new(check, Verdict::Failed, error);
    match error.errno() {
        Errno::Unreachable => {
            finding.advise("start the server, or correct MIRAGE_DATA_URL and MIRAGE_COMMAND_URL")
        }
        Errno::KeyRejected => finding.advise("set MIRAGE_TOKEN to a token of that server"),
        Errno::NotFound => finding.advise("correct the mount's source, or make it"),
        _ => finding,
    }
}

/// Whether programs can run. That is a failure only for a workspace that is to have them.
async fn sandbox(planes: &Planes, is_needed: bool) -> Finding {
    let Err(error) = planes.client.check_sandbox().await else {
        return Finding::new("programs", Verdict::Passed, "a sandbox can be made");
    };
    let verdict = if is_needed { Verdict::Failed } else { Verdict::Warning };
    Finding::new("programs", verdict, error)
        .advise("until that is enabled, --programs is refused and added commands get copies")
}

async fn examine(planes: &Planes, has_programs: bool) -> Result<Vec<Finding>> {
    let caller = match planes.client.check_access(&[], None).await {
        Ok(caller) => caller,
        Err(error) => return Ok(vec![failure("data plane", &error)]),
    };
    let rights: Vec<_> = caller.rights.iter().map(ToString::to_string).collect();
    let known = format!("knows you as {} ({})", caller.agent, rights.join(", "));
    let mut findings = vec![Finding::new("data plane", Verdict::Passed, known)];
    findings.push(match planes.client.commands().await {
        Ok(all) => {
            Finding::new("command plane", Verdict::Passed, format!("has {} commands", all.len()))
        }
        Err(error) => failure("command plane", &error),
    });
    if findings.iter().all(|finding| finding.verdict == Verdict::Passed) {
        findings.push(sandbox(planes, has_programs).await);
    }
    if planes.is_ours() && Home::open()?.runs_with_other_credentials()? {
        let detail = "it was started with other credentials than those checked here";
        findings.push(
            Finding::new("per-user server", Verdict::Warning, detail).advise("run `mirage quit`"),
        );
    }
    Ok(findings)
}

fn text(Line { subject, finding }: &Line) -> String {
    let Finding { check, verdict, detail, advice } = finding;
    let advice = match advice {
        Some(advice) => format!("\n{:8}fix: {}", "", Printable(advice)),
        None => String::new(),
    };
    let subject = Printable(subject);
    let detail = Printable(detail);
    format!("{verdict:<7} {subject}: {check}: {detail}{advice}")
}

pub(super) async fn command(mounts: &[String], settings: Settings, format: Format) -> Result<u8> {
    // Start no server, since it would keep credentials that the user may be about to correct.
    let planes = Planes::throwaway()?;
    let spec = describe::workspace(mounts, None, settings, planes.is_ours())?;
    let line = |subject: &str, finding| Line { subject: subject.to_owned(), finding };
    let mut lines: Vec<_> = examine(&planes, spec.programs.is_on())
        .await?
        .into_iter()
        .map(|finding| line("mirage", finding))
        .collect();
    let has_failed = |line: &Line| line.finding.verdict == Verdict::Failed;
    let is_data_plane_usable = !lines.first().is_some_and(has_failed);
    if is_data_plane_usable {
        for mount in spec.mounts {
            let prefix = mount.prefix.clone();
            let findings = planes.client.probe_mount(mount, spec.tenant.clone()).await;
            let findings = findings.unwrap_or_else(|error| vec![failure("mount", &error)]);
            lines.extend(findings.into_iter().map(|finding| line(&prefix, finding)));
        }
    }
    print::list(&lines, format, text)?;
    Ok(lines.iter().any(has_failed).into())
}
