//! From mount arguments, flags and a YAML file to the workspace that they describe.

use std::{collections::BTreeMap, env, path::Path, time::Duration};

use mirage_sdk::{
    Access, Consistency, Errno, Mode, MountSpec, Result, SecretSource, SyncPolicy, WorkspaceSpec,
};
use mirage_transport::{load_yaml, parse_size};
use serde::Deserialize;

use crate::{
    extensions::{CommandSettings, ViewSettings},
    flags::Settings,
};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    name: Option<String>,
    tenant: Option<String>,
    mounts: Vec<Mount>,
    sync_policy: SyncPolicy,
    allowed_hosts: Vec<String>,
    quota: Option<String>,
    commands: BTreeMap<String, CommandSettings>,
    views: BTreeMap<String, ViewSettings>,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Mount {
    source: String,
    prefix: String,
    mode: Option<Mode>,
    consistency: Option<Consistency>,
    previews: Option<bool>,
    /// In seconds.
    ttl: Option<u64>,
    connection: Option<String>,
    endpoint: Option<String>,
    region: Option<String>,
    profile: Option<String>,
    headers: BTreeMap<String, String>,
    options: BTreeMap<String, String>,
    secrets: BTreeMap<String, SecretSource>,
    hide: Vec<String>,
    read_only: Vec<String>,
}

/// Takes `MARKword` off the end of a source. What is no plain word there is part of the source's name.
fn suffix(source: &str, mark: char) -> (&str, Option<&str>) {
    match source.rsplit_once(mark) {
        Some((rest, word)) if word.chars().all(|c| c.is_ascii_alphabetic()) => (rest, Some(word)),
        _ => (source, None),
    }
}

/// Takes `@MODE` off the end of a source. Where `@` may also bring in a host or a branch, only the
/// name of a mode is one.
fn take_mode(source: &str) -> (&str, Option<&str>) {
    let has_other_use = source
        .split_once("://")
        .is_some_and(|(scheme, _)| !matches!(scheme, "s3" | "r2" | "http" | "https"));
    match suffix(source, '@') {
        (_, Some(word)) if has_other_use && word.parse::<Mode>().is_err() => (source, None),
        parts => parts,
    }
}

/// A mount as an error may quote it: without what may be a password.
fn masked(text: &str) -> String {
    let parts =
        text.split_once("://").and_then(|(scheme, rest)| Some((scheme, rest.rsplit_once('@')?)));
    match parts {
        Some((scheme, (user, rest))) if user.contains(':') => format!("{scheme}://***@{rest}"),
        _ => text.to_owned(),
    }
}

/// The mode that a word stands for, here or in the volumes of Docker and the options of `mount`.
fn mode_meant_by(word: &str) -> Option<&'static str> {
    match word {
        "read" | "ro" | "readonly" => Some("read"),
        "write" | "rw" => Some("write"),
        "exec" => Some("exec"),
        _ => None,
    }
}

/// Refuses options after the prefix, as in `./d:/x:rw`, which would become part of its name.
fn check_prefix(source: &str, prefix: &str) -> Result<()> {
    let name_start = prefix.trim_end_matches('/').rfind('/').unwrap_or(0);
    let Some(mark) = prefix[name_start..].find([':', '@', '#']) else { return Ok(()) };
    let (place, options) = prefix.split_at(name_start + mark);
    let lowercase = options.to_ascii_lowercase();
    let words: Vec<_> = lowercase.split([':', '@', '#', ',', '/']).collect();
    let mode = words.iter().find_map(|word| mode_meant_by(word));
    let consistency = words.iter().find(|word| word.parse::<Consistency>().is_ok());
    if mode.is_none() && consistency.is_none() && !options.starts_with(':') {
        return Ok(());
    }
    // The source may have options too. Those after the prefix take their place.
    let (source, own_consistency) = suffix(source, '#');
    let (source, own_mode) = take_mode(source);
    let mode = mode.or(own_mode.and_then(mode_meant_by));
    let consistency =
        consistency.copied().or(own_consistency.filter(|word| word.parse::<Consistency>().is_ok()));
    let mut spelling = masked(source);
    if let Some(mode) = mode {
        spelling = format!("{spelling}@{mode}");
    }
    if let Some(consistency) = consistency {
        spelling = format!("{spelling}#{consistency}");
    }
    Err(Errno::Invalid.because(format_args!(
        "'{}' follows the prefix, but a mode or a consistency goes before it: write '{}:{}'",
        options.escape_debug(),
        spelling.escape_debug(),
        place.escape_debug()
    )))
}

/// Reads `SOURCE[@MODE][#CONSISTENCY]:/PREFIX`.
fn parse(text: &str) -> Result<Mount> {
    let malformed = || Errno::Invalid.because("expected SOURCE[@MODE][#CONSISTENCY]:/PREFIX");
    let colon = text
        .rfind(":/")
        .filter(|&colon| colon > 0 && !text[colon..].starts_with("://"))
        .ok_or_else(malformed)?;
    check_prefix(&text[..colon], &text[colon + 1..])?;
    let (source, consistency) = suffix(&text[..colon], '#');
    let (source, mode) = take_mode(source);
    let connection = source.strip_prefix("connection:");
    Ok(Mount {
        source: if connection.is_some() { String::new() } else { source.to_owned() },
        connection: connection.map(str::to_owned),
        prefix: text[colon + 1..].to_owned(),
        mode: mode.map(str::parse).transpose()?,
        consistency: consistency.map(str::parse).transpose()?,
        ..Mount::default()
    })
}

/// A source as the data plane takes it: a directory is `local:` and its absolute path.
pub(crate) fn locate(source: String, from: &Path) -> Result<String> {
    if source.is_empty() || source == "memory" || source.contains("://") {
        return Ok(source);
    }
    let directory =
        if source == "local" { "." } else { source.strip_prefix("local:").unwrap_or(&source) };
    // No shell expands `~` in a file, or after `--mount=`.
    let directory = match (directory.strip_prefix("~/"), env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => from.join(directory),
    };
    // `..` must be resolved here: after a link it means something else than it seems to.
    let directory = directory.canonicalize().or_else(|_| std::path::absolute(directory))?;
    Ok(format!("local:{}", directory.to_str().ok_or(Errno::NotUtf8)?))
}

/// The first of these variables that has a value.
pub(crate) fn variable(names: &[&str]) -> Option<String> {
    names.iter().find_map(|name| env::var(name).ok().filter(|value| !value.is_empty()))
}

/// The workspace to ask for. If the data plane `is_ours`, a bucket keeps the endpoint that it has
/// here, whichever process opens it later.
pub(crate) fn workspace(
    mounts: &[String],
    name: Option<String>,
    settings: Settings,
    is_ours: bool,
) -> Result<WorkspaceSpec> {
    let file: File = settings.config.as_deref().map(load_yaml).transpose()?.unwrap_or_default();
    let beside_file = settings.config.as_deref().and_then(Path::parent).unwrap_or(Path::new("."));
    let mut all: Vec<_> = file.mounts.into_iter().map(|mount| (mount, beside_file)).collect();
    for text in mounts {
        let mount = parse(text).map_err(|error| {
            error.about(format_args!("invalid mount '{}'", masked(text).escape_debug()))
        })?;
        all.push((mount, Path::new(".")));
    }
    let specify = |(mount, from): (Mount, &Path)| {
        let Mount {
            source,
            prefix,
            mode,
            consistency,
            previews,
            ttl,
            connection,
            mut endpoint,
            mut region,
            mut profile,
            headers,
            options,
            mut secrets,
            hide,
            read_only,
        } = mount;
        if is_ours && connection.is_none() && source.starts_with("s3://") && profile.is_none() {
            endpoint = endpoint.or(variable(&["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"]));
            region = region.or(variable(&["AWS_REGION", "AWS_DEFAULT_REGION"]));
            profile =
                variable(&["AWS_PROFILE"]).filter(|_| variable(&["AWS_ACCESS_KEY_ID"]).is_none());
        }
        for secret in secrets.values_mut() {
            if is_ours && let SecretSource::File { file } = secret {
                let path = std::path::absolute(from.join(&*file))?;
                *file = path.to_str().ok_or(Errno::NotUtf8)?.to_owned();
            }
        }
        let ttl = ttl.map(Duration::from_secs).or(settings.ttl);
        Ok(MountSpec {
            source: locate(source, from)?,
            prefix,
            mode: mode.or(settings.mode),
            consistency: consistency
                .or(settings.consistency)
                .or(ttl.map(|_| Consistency::Ttl))
                .unwrap_or_default(),
            previews: previews.unwrap_or(settings.previews),
            ttl,
            connection,
            access: Access {
                endpoint,
                region,
                profile,
                headers,
                options,
                secret_sources: secrets,
                ..Access::default()
            },
            hide: [hide, settings.hide.clone()].concat(),
            read_only: [read_only, settings.read_only.clone()].concat(),
        })
    };
    let commands = file.commands.into_iter().map(|(name, it)| it.specify(name, beside_file));
    let views = file.views.into_iter().map(|(name, it)| it.specify(&name, beside_file));
    let mut workspace = WorkspaceSpec {
        commands: commands.collect::<Result<_>>()?,
        views: views.collect::<Result<_>>()?,
        name: name.or(file.name),
        tenant: settings.tenant.clone().or(file.tenant),
        mounts: all.into_iter().map(specify).collect::<Result<_>>()?,
        sync_policy: settings.sync_policy.unwrap_or(file.sync_policy),
        allowed_hosts: [file.allowed_hosts, settings.allow_host.clone()].concat(),
        quota: file
            .quota
            .as_deref()
            .map(parse_size)
            .transpose()
            .map_err(|error| error.about("quota"))?,
        admission: None,
    };
    if let Some(file) = &settings.config {
        crate::own_file::protect(file, &mut workspace)?;
    }
    Ok(workspace)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_source_may_hold_the_marks_of_a_mount() {
        for (text, source, mode, consistency, prefix) in [
            ("slack://:/s", "slack://", None, None, "/s"),
            ("linear://@read#ttl:/l", "linear://", Some(Mode::Read), Some(Consistency::Ttl), "/l"),
            ("github://o/r@main:/g", "github://o/r@main", None, None, "/g"),
            ("github://o/r@read@write:/g", "github://o/r@read", Some(Mode::Write), None, "/g"),
            ("postgres://me@db:/p", "postgres://me@db", None, None, "/p"),
            ("sftp://me@host:22/a@write:/p", "sftp://me@host:22/a", Some(Mode::Write), None, "/p"),
            ("memory:/m", "memory", None, None, "/m"),
            ("local:/srv/data@exec:/", "local:/srv/data", Some(Mode::Exec), None, "/"),
            ("s3://logs/a@b.c#ttl:/s3/x", "s3://logs/a@b.c", None, Some(Consistency::Ttl), "/s3/x"),
            (
                "http://host:80/a@read#cached:/w",
                "http://host:80/a",
                Some(Mode::Read),
                Some(Consistency::Cached),
                "/w",
            ),
        ] {
            let expected = Mount {
                source: source.into(),
                prefix: prefix.into(),
                mode,
                consistency,
                ..Mount::default()
            };
            assert_eq!(parse(text), Ok(expected));
        }
    }

    #[test]
    fn a_malformed_mount_names_its_fault() {
        for (text, cause) in [
            ("s3://logs", "expected SOURCE"),
            (":/a", "expected SOURCE"),
            ("a@rw:/a", "unknown mode 'rw'"),
        ] {
            assert!(parse(text).unwrap_err().to_string().contains(cause), "{text}");
        }
        assert_eq!(masked("postgres://me:a/b@c@host/db"), "postgres://***@host/db");
    }
}
