//! Opening a mount's source behind its rules, and behind what the server's settings allow now.

use std::sync::Arc;

use mirage_backend::{Backend, FileStamps, Location};
use mirage_rules::{Rules, Spelling};
use mirage_transport::auth::Secret;
use mirage_types::{
    Access, Errno, Error, MountSpec, RESOURCES_SCHEME, Result, SecretSource, WorkspaceSpec,
};

use super::{
    Policy,
    private::Screen,
    restricted::{Allowance, Restricted},
};

/// A source, open.
pub(crate) struct Guarded {
    pub(crate) backend: Arc<dyn Backend>,
    pub(crate) rules: Arc<Rules>,
    /// Why it may not be changed any more, if the settings have been tightened.
    pub(crate) write_refusal: Option<Error>,
    /// Set if it may not be read either: the same source, for only the files that were staged by
    /// reference, as a moved one is. They are part of what is staged, and an export needs them.
    pub(crate) for_staged_files: Option<Arc<dyn Backend>>,
}

fn spelling_of(location: &Location) -> Spelling {
    if location.may_fold_names() { Spelling::Folded } else { Spelling::Exact }
}

/// Adds the rules that hide Mirage's own files in a source. A source within those is refused.
pub(super) fn hide_private(
    policy: &Policy,
    location: &Location,
    rules: &mut Rules,
) -> Result<Option<Screen>> {
    policy.private.hide_blobs(location, rules)?;
    let Location::Local { root } = location else { return Ok(None) };
    let host = policy.private.on_host()?;
    host.hide_below(root, rules)?;
    Screen::new(root, host).map(Some)
}

/// How a mount's source is reached. It adds the rules of the mount's connection. `EACCES` means that there
/// is no way any more: the settings have changed since the mount was admitted.
fn access_to(
    policy: &Policy,
    workspace: &WorkspaceSpec,
    spec: &MountSpec,
    location: &Location,
    rules: &mut Rules,
) -> Result<Access> {
    if let Some(name) = spec.source.strip_prefix(RESOURCES_SCHEME) {
        let tenant = workspace.tenant.clone().unwrap_or_default();
        let service = Some(Box::new((policy.service(workspace, name)?, tenant)));
        return Ok(Access { service, ..spec.access.clone() });
    }
    let Some(name) = &spec.connection else { return Ok(spec.access.clone()) };
    let gone = |how| Errno::AccessDenied.because(format_args!("the connection '{name}' {how}"));
    let connection = policy.grants.connections.get(name).ok_or_else(|| gone("has been removed"))?;
    let base = location.below(&connection.source.parse()?);
    let base = base.ok_or_else(|| gone("no longer covers this mount"))?;
    rules.add(&base, &connection.hide, &connection.read_only)?;
    connection.access()
}

/// Reads the secrets that the operator has pointed to.
fn with_secrets(mut access: Access) -> Result<Access> {
    for (name, source) in &access.secret_sources {
        let secret = Secret::try_from(source.clone())
            .map_err(|error| error.about(format_args!("the data plane lacks its {name}")))?;
        access.secrets.insert(name.clone(), secret.expose().to_owned());
    }
    Ok(access)
}

impl Policy {
    /// The files that a workspace's mounts take their secrets from. When one changes, they are opened again.
    pub(crate) fn secret_stamps(&self, workspace: &WorkspaceSpec) -> FileStamps {
        let mut files = Vec::new();
        for mount in &workspace.mounts {
            let name = mount.connection.as_ref();
            if let Some(connection) = name.and_then(|name| self.grants.connections.get(name)) {
                files.extend(connection.secret_files());
            }
            for source in mount.access.secret_sources.values() {
                if let SecretSource::File { file } = source {
                    files.push(file.into());
                }
            }
        }
        files.sort();
        files.dedup();
        FileStamps::of(files)
    }
}

/// Opens a mount of a workspace that has been admitted. One that is no longer allowed opens too, so that
/// what is staged on it can be seen, exported and dropped.
pub(crate) async fn open_guarded(
    policy: &Policy,
    workspace: &WorkspaceSpec,
    spec: &MountSpec,
    location: &Location,
) -> Result<Guarded> {
    let mut rules = Rules::of_mount(spec, spelling_of(location))?;
    let way = hide_private(policy, location, &mut rules)
        .and_then(|screen| Ok((screen, access_to(policy, workspace, spec, location, &mut rules)?)));
    let rules = Arc::new(rules);
    let restricted = match way {
        Ok((screen, access)) => Restricted {
            source: mirage_backend::open(location, &with_secrets(access)?).await?,
            allowance: Allowance::Full,
            rules: rules.clone(),
            screen: screen.map(Arc::new),
        },
        Err(error) if error.errno() == Errno::AccessDenied => Restricted {
            source: mirage_backend::open(&Location::Memory, &Access::default()).await?,
            allowance: Allowance::Withdrawn(error),
            rules: rules.clone(),
            screen: None,
        },
        Err(error) => return Err(error),
    };
    let allowance = match &restricted.allowance {
        Allowance::Full => policy.allowance(workspace, spec, location),
        withdrawn => withdrawn.clone(),
    };
    let mut for_staged_files: Option<Arc<dyn Backend>> = None;
    if let Allowance::Withdrawn(_) = allowance {
        for_staged_files = Some(Arc::new(restricted.clone()));
    }
    Ok(Guarded {
        write_refusal: allowance.check_write().err(),
        backend: Arc::new(Restricted { allowance, ..restricted }),
        rules,
        for_staged_files,
    })
}
