//! `conformance`: whether a source keeps the promises that Mirage relies on.

use std::path::Path;

use clap::Args;
use mirage_backend::{
    Location,
    conformance::{Plan, run},
};
use mirage_sdk::{Access, Errno, Finding, Printable, Result, SecretSource, Verdict};
use mirage_transport::auth::Secret;
use tokio::runtime::Handle;

use crate::{describe, flags::Format, print};

#[derive(Args)]
pub(crate) struct Flags {
    /// Such as provider://127.0.0.1:9000. The checks write in a new directory at its top, and remove it
    source: String,
    /// Write nothing, and run only the checks that read what is there
    #[arg(long)]
    read_only: bool,
    /// Run only this check
    #[arg(long, value_name = "CHECK")]
    only: Vec<String>,
    /// How many files the long listing has
    #[arg(long, value_name = "N", default_value_t = 1100, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    entries: u32,
    /// The URL of the store, as in a mount
    #[arg(long, value_name = "URL")]
    endpoint: Option<String>,
    /// An option of the source, as in a mount
    #[arg(long, value_name = "NAME=VALUE", value_parser = pair)]
    option: Vec<(String, String)>,
    /// A secret of the source, such as token, and the file that holds it
    #[arg(long, value_name = "NAME=FILE", value_parser = pair)]
    secret: Vec<(String, String)>,
    #[command(flatten)]
    format: Format,
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("it has no '='")?;
    Ok((name.to_owned(), value.to_owned()))
}

fn text(Finding { check, verdict, detail, .. }: &Finding) -> String {
    let colon = if detail.is_empty() { "" } else { ": " };
    format!("{verdict:<7} {check}{colon}{}", Printable(detail))
}

pub(super) async fn command(flags: Flags) -> Result<u8> {
    let Flags { source, read_only, only, entries, endpoint, option, secret, format } = flags;
    let location: Location = describe::locate(source, Path::new("."))?.parse()?;
    let files = secret.into_iter().map(|(name, file)| (name, SecretSource::File { file }));
    let options = option.into_iter().collect();
    let secret_sources = files.collect();
    let mut access = Access { endpoint, options, secret_sources, ..Access::default() };
    location.variables().fill(&mut access);
    for (name, source) in &access.secret_sources {
        access.secrets.insert(name.clone(), Secret::try_from(source.clone())?.expose().to_owned());
    }
    let plan = Plan { location, access, is_read_only: read_only, entries: entries as usize, only };
    let runtime = Handle::current();
    let checks = tokio::task::spawn_blocking(move || {
        let mut findings = Vec::new();
        let mut printed = Ok(());
        run(&plan, &runtime, |finding| {
            if !format.json && printed.is_ok() {
                printed = print::line(text(&finding));
            }
            findings.push(finding);
        })?;
        printed?;
        if format.json {
            print::list(&findings, format, text)?;
        }
        let has_failed = findings.iter().any(|finding| finding.verdict == Verdict::Failed);
        Ok(u8::from(has_failed))
    });
    checks.await.map_err(|error| Errno::Io.because(error))?
}
