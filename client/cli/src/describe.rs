//! From mount arguments, flags and a YAML file to the workspace that they describe.

use std::{collections::BTreeMap, env, path::Path, time::Duration};

use mirage_sdk::{
    Access, Consistency, Errno, HostCredential, Mode, MountSpec, ProgramChoice, Programs, Result,
    SecretSource, SyncPolicy, WorkspaceSpec,
};
use mirage_transport::load_yaml;
use serde::Deserialize;

use crate::{
    extensions::{CommandSettings, ViewSettings, size},
    flags::Settings,
    services::ServiceSettings,
};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    name: Option<String>,
    tenant: Option<String>,
    mounts: Vec<Mount>,
    sync_policy: SyncPolicy,
    allowed_hosts: Vec<String>,
    credentials: Vec<Credential>,
    programs: Option<ProgramChoice>,
    scratch_ignored: bool,
    quota: Option<String>,
    commands: BTreeMap<String, CommandSettings>,
    views: BTreeMap<String, ViewSettings>,
    services: BTreeMap<String, ServiceSettings>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Credential {
    host: String,
    secret: SecretSource,
    header: Option<String>,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Mount {
    source: String,
    prefix: String,
    mode: Option<Mode>,
    consistency: Option<Consistency>,
    previews: Option<bool>,
    encoding: Option<String>,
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
    scratch: Vec<String>,
}

/// Takes `MARKword` off the end of a source. Anything but letters after the mark is part of
/// the source's name.
fn suffix(source: &str, mark: char) -> (&str, Option<&str>) {
    match source.rsplit_once(mark) {
        Some((rest, word)) if word.chars().all(|c| c.is_ascii_alphabetic()) => (rest, Some(word)),
        _ => (source, None),
    }
}

/// Takes `@MODE` off the end of a source. In schemes where `@` may also introduce a host or a branch,
/// the word is taken only if it is the name of a mode.
fn take_mode(source: &str) -> (&str, Option<&str>) {
    let has_other_use = source.split_once("://").is_some_and(|(scheme, _)| {
        mirage_backend::kind_of_scheme(scheme).is_none_or(|kind| !kind.forbids_user)
    });
    match suffix(source, '@') {
        (_, Some(word)) if has_other_use && word.parse::<Mode>().is_err() => (source, None),
        parts => parts,
    }
}

/// A mount as an error may quote it: without what may be a password.
fn masked(text: &str) -> String {
    if let Some((scheme, rest)) = text.split_once("://")
        && let Some((user, after_user)) = rest.rsplit_once('@')
        && user.contains(':')
    {
        return format!("{scheme}://***@{after_user}");
    }
    text.to_owned()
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
    let (bare_prefix, options) = prefix.split_at(name_start + mark);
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
        bare_prefix.escape_debug()
    )))
}

/// Reads `SOURCE[@MODE][#CONSISTENCY]:/PREFIX`.
fn parse(text: &str) -> Result<Mount> {
    let colon = match text.rfind(":/") {
        Some(colon) if colon > 0 && !text[colon..].starts_with("://") => colon,
        _ => return Err(Errno::Invalid.because("expected SOURCE[@MODE][#CONSISTENCY]:/PREFIX")),
    };
    let source = &text[..colon];
    let prefix = &text[colon + 1..];
    check_prefix(source, prefix)?;
    let (source, consistency) = suffix(source, '#');
    let (source, mode) = take_mode(source);
    let connection = source.strip_prefix("connection:");
    Ok(Mount {
        source: if connection.is_some() { String::new() } else { source.to_owned() },
        connection: connection.map(str::to_owned),
        prefix: prefix.to_owned(),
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

fn make_absolute(secret: &mut SecretSource, from: &Path) -> Result<()> {
    if let SecretSource::File { file } = secret {
        let path = std::path::absolute(from.join(&*file))?;
        *file = path.to_str().ok_or(Errno::NotUtf8)?.to_owned();
    }
    Ok(())
}

/// The programs that a file and the flags allow. Our own planes look for them on this process's `PATH`.
fn programs(in_file: Option<ProgramChoice>, settings: &Settings, is_ours: bool) -> Programs {
    let mut programs = in_file.map(Programs::from).unwrap_or_default();
    programs.all |= settings.programs;
    programs.names.extend(settings.program.iter().cloned());
    if programs.is_on() && is_ours {
        let path = variable(&["PATH"]).unwrap_or_default();
        programs.path =
            path.split(':').filter(|it| it.starts_with('/')).map(str::to_owned).collect();
    }
    programs
}

/// The credentials of a file that lies in a directory, and those of the flags.
fn credentials(
    in_file: Vec<Credential>,
    directory: &Path,
    settings: &Settings,
    is_ours: bool,
) -> Result<Vec<HostCredential>> {
    let of_flag = |(host, file): (String, String)| {
        (Credential { host, secret: SecretSource::File { file }, header: None }, Path::new("."))
    };
    let given = in_file.into_iter().map(|credential| (credential, directory));
    let mut all = Vec::new();
    for (Credential { host, mut secret, header }, from) in
        given.chain(settings.host_token.iter().cloned().map(of_flag))
    {
        if is_ours {
            make_absolute(&mut secret, from)?;
        }
        all.push(HostCredential { host, secret, header });
    }
    Ok(all)
}

impl Mount {
    /// Takes what a bucket's mount leaves open from this process's AWS variables.
    fn fill_from_aws_variables(&mut self) {
        let is_plain_bucket = self.source.starts_with("s3://") && self.connection.is_none();
        if !is_plain_bucket || self.profile.is_some() {
            return;
        }
        if self.endpoint.is_none() {
            self.endpoint = variable(&["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"]);
        }
        if self.region.is_none() {
            self.region = variable(&["AWS_REGION", "AWS_DEFAULT_REGION"]);
        }
        let has_keys = variable(&["AWS_ACCESS_KEY_ID"]).is_some();
        let is_anonymous = self.options.get("anonymous").is_some_and(|value| value == "true");
        if !has_keys && !is_anonymous {
            self.profile = variable(&["AWS_PROFILE"]);
        }
    }

    /// The mount to ask for. `settings` fill in what it leaves open, and relative paths start at `from`.
    fn specify(mut self, from: &Path, settings: &Settings, is_ours: bool) -> Result<MountSpec> {
        if is_ours {
            self.fill_from_aws_variables();
            self.secrets.values_mut().try_for_each(|secret| make_absolute(secret, from))?;
        }
        let ttl = self.ttl.map(Duration::from_secs).or(settings.ttl);
        let consistency = match self.consistency.or(settings.consistency) {
            Some(consistency) => consistency,
            None if ttl.is_some() => Consistency::Ttl,
            None => Consistency::default(),
        };
        let source = locate(self.source, from)?;
        let rules = |own: Vec<String>, flags: &[String]| {
            let respelt = flags.iter().filter_map(|rule| within_mount(rule, &source, &self.prefix));
            own.into_iter().chain(flags.iter().cloned()).chain(respelt).collect()
        };
        let hide = rules(self.hide, &settings.hide);
        let read_only = rules(self.read_only, &settings.read_only);
        let scratch = rules(self.scratch, &settings.scratch);
        Ok(MountSpec {
            source,
            prefix: self.prefix,
            mode: self.mode.or(settings.mode),
            consistency,
            previews: self.previews.unwrap_or(settings.previews),
            encoding: self.encoding.or_else(|| settings.encoding.clone()),
            ttl,
            connection: self.connection,
            access: Access {
                endpoint: self.endpoint,
                region: self.region,
                profile: self.profile,
                headers: self.headers,
                options: self.options,
                secret_sources: self.secrets,
                ..Access::default()
            },
            hide,
            read_only,
            scratch,
        })
    }
}

/// A rule as a path within a mount, if it reads as a path of this machine that the mount holds, or as a
/// path of the workspace without its first slash. It is added, so that a rule never holds for too little.
fn within_mount(rule: &str, source: &str, prefix: &str) -> Option<String> {
    if !rule.trim_end_matches('/').contains('/') {
        return None;
    }
    let key = key_on_host(rule, source).or_else(|| {
        let top = prefix.strip_prefix('/').filter(|top| !top.is_empty())?;
        Some(Path::new(rule).strip_prefix(top).ok()?.to_str()?.to_owned())
    })?;
    let respelt = format!("./{key}");
    (!key.is_empty() && respelt != rule).then_some(respelt)
}

/// Where a path of this machine lies in a mounted directory. Its last names may be globs.
fn key_on_host(rule: &str, source: &str) -> Option<String> {
    let root = Path::new(source.strip_prefix("local:")?);
    let path = std::path::absolute(rule).ok()?;
    let top = path.ancestors().find(|above| above.canonicalize().is_ok_and(|real| real == root))?;
    Some(path.strip_prefix(top).ok()?.to_str()?.to_owned())
}

/// The workspace to ask for. If the data plane `is_ours`, a bucket keeps the endpoint that it has
/// here, whichever process opens it later.
pub(crate) fn workspace(
    mounts: &[String],
    name: Option<String>,
    settings: Settings,
    is_ours: bool,
) -> Result<WorkspaceSpec> {
    let file = match &settings.config {
        Some(path) => load_yaml(path)?,
        None => File::default(),
    };
    let beside_file = settings.config.as_deref().and_then(Path::parent).unwrap_or(Path::new("."));
    let mut all: Vec<_> = file.mounts.into_iter().map(|mount| (mount, beside_file)).collect();
    for text in mounts {
        let mount = parse(text).map_err(|error| {
            error.about(format_args!("invalid mount '{}'", masked(text).escape_debug()))
        })?;
        all.push((mount, Path::new(".")));
    }
    let mounts = all.into_iter().map(|(mount, from)| mount.specify(from, &settings, is_ours));
    let commands =
        file.commands.into_iter().map(|(name, command)| command.specify(name, beside_file));
    let views = file.views.into_iter().map(|(name, view)| view.specify(&name, beside_file));
    let services =
        file.services.into_iter().map(|(name, it)| it.specify(name, beside_file, is_ours));
    let mut workspace = WorkspaceSpec {
        services: services.collect::<Result<_>>()?,
        commands: commands.collect::<Result<_>>()?,
        views: views.collect::<Result<_>>()?,
        name: name.or(file.name),
        tenant: settings.tenant.clone().or(file.tenant),
        mounts: mounts.collect::<Result<_>>()?,
        sync_policy: settings.sync_policy.unwrap_or(file.sync_policy),
        allowed_hosts: [file.allowed_hosts, settings.allow_host.clone()].concat(),
        credentials: credentials(file.credentials, beside_file, &settings, is_ours)?,
        programs: programs(file.programs, &settings, is_ours),
        scratch_ignored: file.scratch_ignored || settings.scratch_ignored,
        quota: size("quota", file.quota)?,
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
