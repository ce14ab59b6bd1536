//! Who may mount what, and what a well-formed workspace is.
//!
//! A workspace is admitted once, but the server's settings may be tightened later. So the same questions
//! are asked again whenever it is opened or described.

use std::path::Path;

use mirage_backend::{Family, Location};
use mirage_rules::Rules;
use mirage_types::{
    Access, Admission, DEFAULT_TENANT, Errno, Error, HostCredential, Identity, Mode, MountSpec,
    Result, WorkspaceSpec, path,
};

use super::{Connection, Policy, guard, private::secret_files_of, restricted::Allowance, services};
use crate::store::WorkspaceId;

const MAX_MOUNTS: usize = 1000;
const MAX_NAME: usize = 128;

/// Refuses text that cannot name a workspace, a snapshot or a session.
pub(crate) fn check_name(what: &str, name: &str) -> Result<()> {
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    if is_plain && (1..=MAX_NAME).contains(&name.len()) {
        return Ok(());
    }
    Err(Errno::Invalid.because(format_args!(
        "invalid {what} name '{}': use up to {MAX_NAME} letters, digits, '.', '_' and '-'",
        name.escape_debug()
    )))
}

pub(crate) fn check_workspace_name(name: Option<&str>) -> Result<()> {
    if name.is_some_and(|name| name.starts_with(WorkspaceId::PREFIX)) {
        return Err(Errno::Invalid
            .because(format_args!("only an id may start with '{}'", WorkspaceId::PREFIX)));
    }
    name.map_or(Ok(()), |name| check_name("workspace", name))
}

fn denied(why: impl std::fmt::Display) -> Error {
    Errno::AccessDenied.because(why)
}

/// Refuses all but the operator.
pub(crate) fn require_operator(caller: &Identity) -> Result<()> {
    if caller.is_operator() {
        return Ok(());
    }
    Err(denied("only the operator adds or removes a command, a view or a check"))
}

pub(super) fn is_directory(mount: &MountSpec) -> bool {
    matches!(mount.source.parse(), Ok(Location::Local { .. }))
}

fn check_encoding(mount: &mut MountSpec) -> Result<()> {
    let Some(label) = &mount.encoding else { return Ok(()) };
    let Some(encoding) = encoding_rs::Encoding::for_label_no_replacement(label.as_bytes()) else {
        let label = label.escape_debug();
        return Err(Errno::Invalid.because(format_args!("'{label}' is not a known encoding")));
    };
    mount.encoding = Some(encoding.name().to_owned());
    Ok(())
}

impl Policy {
    /// A connection. For a caller that it is not granted to, there is none.
    pub(super) fn connection(&self, name: &str, caller: &Identity) -> Result<&Connection> {
        let is_granted = |it: &&Connection| {
            caller.is_operator() || caller.is_guest() || it.is_granted_to(&caller.tenant)
        };
        self.grants.connections.get(name).filter(is_granted).ok_or_else(|| {
            Errno::NotFound.because(format_args!(
                "the server has no connection '{}' for you",
                name.escape_debug()
            ))
        })
    }

    pub(crate) fn quota(&self, spec: &WorkspaceSpec) -> u64 {
        let tenant = self.grants.quotas(spec.tenant.as_deref().unwrap_or_default());
        [spec.quota, tenant.staged_bytes].into_iter().flatten().fold(self.quota, u64::min)
    }

    /// The workspace as it is stored: defaults filled in, paths canonical, and mounts in order.
    pub(crate) fn admit(
        &self,
        mut spec: WorkspaceSpec,
        caller: &Identity,
    ) -> Result<WorkspaceSpec> {
        if !caller.workspaces.is_empty() {
            return Err(denied("a token that is limited to some workspaces can only fork those"));
        }
        if !spec.commands.is_empty() || !spec.views.is_empty() {
            require_operator(caller)?;
        }
        check_workspace_name(spec.name.as_deref())?;
        spec.tenant.as_ref().map_or(Ok(()), |name| check_name("tenant", name))?;
        spec.tenant = Some(caller.choose_tenant(spec.tenant)?);
        if spec.mounts.len() > MAX_MOUNTS {
            return Err(
                Errno::Invalid.because(format_args!("a workspace has at most {MAX_MOUNTS} mounts"))
            );
        }
        let refused =
            |host: &&String| !caller.is_operator() && !self.grants.allowed_hosts.contains(host);
        if let Some(host) = spec.allowed_hosts.iter().find(refused) {
            return Err(denied(format_args!(
                "the server does not allow the host '{}'",
                host.escape_debug()
            )));
        }
        self.admit_programs(&mut spec, caller)?;
        for mount in &mut spec.mounts {
            let prefix = mount.prefix.escape_debug().to_string();
            check_encoding(mount)
                .and_then(|()| self.admit_mount(mount, caller))
                .map_err(|error| error.about(format_args!("mount at '{prefix}'")))?;
        }
        for service in std::mem::take(&mut spec.services) {
            let name = service.name.escape_debug().to_string();
            self.admit_service(&mut spec, service, caller).map_err(|error| error.about(name))?;
        }
        spec.mounts.iter().try_for_each(|mount| services::admit_mount(&spec, mount, caller))?;
        if spec.mounts.iter().all(|mount| mount.prefix != "/tmp") {
            spec.mounts.push(MountSpec {
                prefix: "/tmp".to_owned(),
                source: Location::Memory.to_string(),
                mode: Some(Mode::Exec),
                ..MountSpec::default()
            });
        }
        spec.admission = Some(self.admission_of(&spec, caller));
        self.keep_secrets_of(&spec)?;
        for mount in &spec.mounts {
            // Refuses a mount of nothing but Mirage's own files.
            let hidden = guard::hide_private(self, &mount.source.parse()?, &mut Rules::default());
            hidden.map_err(|error| error.about(&mount.source))?;
        }
        spec.mounts.sort_by(|a, b| a.prefix.cmp(&b.prefix));
        match spec.mounts.array_windows().find(|[a, b]| a.prefix == b.prefix) {
            Some([twice, _]) => {
                Err(Errno::Invalid
                    .because(format_args!("two mounts have the prefix {}", twice.prefix)))
            }
            None => Ok(spec),
        }
    }

    /// Refuses a caller that could not have made a workspace, and so may not change its mounts.
    pub(crate) fn require_remounter(&self, spec: &WorkspaceSpec, caller: &Identity) -> Result<()> {
        if !caller.workspaces.is_empty() {
            return Err(denied(
                "a token that is limited to some workspaces cannot change their mounts",
            ));
        }
        if self.is_operators(spec) && !caller.is_operator() {
            return Err(denied(
                "only the operator changes the mounts of a workspace that the operator made",
            ));
        }
        Ok(())
    }

    /// A stored workspace with one more mount, which is made canonical.
    pub(crate) fn admit_another(
        &self,
        stored: &WorkspaceSpec,
        mount: &mut MountSpec,
        caller: &Identity,
    ) -> Result<WorkspaceSpec> {
        self.require_remounter(stored, caller)?;
        if stored.mounts.len() >= MAX_MOUNTS {
            return Err(
                Errno::Invalid.because(format_args!("a workspace has at most {MAX_MOUNTS} mounts"))
            );
        }
        check_encoding(mount)?;
        self.admit_mount(mount, caller)?;
        services::admit_mount(stored, mount, caller)?;
        let alone = WorkspaceSpec { mounts: vec![mount.clone()], ..stored.clone() };
        self.keep_secrets_of(&alone)?;
        guard::hide_private(self, &mount.source.parse()?, &mut Rules::default())?;
        let mut spec = stored.clone();
        if let Some(admission) = &mut spec.admission {
            admission.ungranted.extend(self.admission_of(&alone, caller).ungranted);
        }
        spec.mounts.push(mount.clone());
        spec.mounts.sort_by(|a, b| a.prefix.cmp(&b.prefix));
        Ok(spec)
    }

    /// Sees that only the operator gives a workspace programs and credentials. Another caller may ask
    /// for the programs that its tenant has, and gets those for as long as the tenant has them.
    fn admit_programs(&self, spec: &mut WorkspaceSpec, caller: &Identity) -> Result<()> {
        spec.programs.check()?;
        spec.credentials.iter().try_for_each(HostCredential::check)?;
        if caller.is_operator() {
            return Ok(());
        }
        if !spec.credentials.is_empty() {
            return Err(denied("only the operator attaches a credential to a host"));
        }
        let granted = self.grants.programs(&caller.tenant);
        let asked = std::mem::take(&mut spec.programs);
        if (asked.all && !granted.all) || !asked.names.iter().all(|name| granted.allows(name)) {
            return Err(denied("only the operator turns programs on, for a workspace or a tenant"));
        }
        Ok(())
    }

    fn admission_of(&self, spec: &WorkspaceSpec, caller: &Identity) -> Admission {
        let mut admission = Admission { by_operator: caller.is_operator(), ..Admission::default() };
        let tenant = spec.tenant.as_deref().unwrap_or_default();
        for name in spec.mounts.iter().filter_map(|mount| mount.connection.as_ref()) {
            let connection = self.grants.connections.get(name);
            if caller.is_operator() && !connection.is_some_and(|it| it.is_granted_to(tenant)) {
                admission.ungranted.insert(name.clone());
            }
        }
        admission
    }

    /// Keeps a new workspace's secret files from every mount, its own among them.
    pub(crate) fn keep_secrets_of(&self, spec: &WorkspaceSpec) -> Result<()> {
        let files = secret_files_of(spec);
        let has_directory = spec.mounts.iter().any(is_directory);
        if files.is_empty() && !has_directory {
            return Ok(());
        }
        self.private.add(files);
        self.private.look_again().map(drop)
    }

    /// Whether a workspace needs no leave for its directories and hosts. A record that does not say who
    /// made it counts as the operator's only where no one else is let in.
    fn is_operators(&self, spec: &WorkspaceSpec) -> bool {
        match &spec.admission {
            Some(admission) => admission.by_operator,
            None => !self.auth.is_on(),
        }
    }

    /// Whether a workspace may still use a connection.
    fn keeps_connection(&self, spec: &WorkspaceSpec, name: &str, connection: &Connection) -> bool {
        let tenant = spec.tenant.as_deref().unwrap_or_default();
        let needs_no_grant = match &spec.admission {
            // Without authentication, the callers of the default tenant may mount every connection.
            _ if !self.auth.is_on() && tenant == DEFAULT_TENANT => true,
            Some(admission) => admission.ungranted.contains(name),
            None => !self.auth.is_on(),
        };
        needs_no_grant || connection.is_granted_to(tenant)
    }

    /// How much of a mount that was once admitted the server's settings allow now.
    pub(super) fn allowance(
        &self,
        spec: &WorkspaceSpec,
        mount: &MountSpec,
        location: &Location,
    ) -> Allowance {
        if let Some(name) = &mount.connection {
            return match self.grants.connections.get(name) {
                Some(connection) if !self.keeps_connection(spec, name, connection) => {
                    Allowance::Withdrawn(denied(format_args!(
                        "the connection '{name}' is no longer granted to this tenant"
                    )))
                }
                Some(connection) if connection.mode == Mode::Read => Allowance::Reading,
                Some(_) => Allowance::Full,
                None => Allowance::Withdrawn(denied(format_args!(
                    "the server no longer has the connection '{name}'"
                ))),
            };
        }
        let is_guests = spec.admission.as_ref().is_some_and(|it| !it.by_operator);
        if location.is_bucket() && is_guests && self.auth.is_on() {
            return Allowance::Withdrawn(denied(
                "the bucket was mounted while the server had no authentication: use a connection",
            ));
        }
        let tenant = spec.tenant.as_deref().unwrap_or_default();
        if let Location::Local { root } = location
            && !self.is_operators(spec)
            && !self.grants.allow_local(tenant, &self.allow_local, root)
        {
            return Allowance::Withdrawn(denied(format_args!(
                "{} is no longer under the server's --allow-local",
                root.display()
            )));
        }
        Allowance::Full
    }

    /// A stored workspace with only the modes, hosts and programs that the server's settings allow now.
    pub(crate) fn tightened(&self, mut spec: WorkspaceSpec) -> WorkspaceSpec {
        if !self.is_operators(&spec) {
            spec.allowed_hosts.retain(|host| self.grants.allowed_hosts.contains(host));
        }
        if !spec.programs.is_on() {
            spec.programs = self.grants.programs(spec.tenant.as_deref().unwrap_or_default());
        }
        for mount in &mut spec.mounts {
            let Some(name) = &mount.connection else { continue };
            if let Some(connection) = self.grants.connections.get(name) {
                mount.mode = mount.mode.min(Some(connection.mode));
            }
        }
        spec
    }

    fn admit_mount(&self, mount: &mut MountSpec, caller: &Identity) -> Result<()> {
        if !mount.prefix.starts_with('/') || mount.prefix.split('/').any(|name| name == "..") {
            return Err(Errno::Invalid.because("a prefix is an absolute path without '..'"));
        }
        path::check(&mount.prefix)?;
        mount.prefix = path::normalize(&mount.prefix);
        if path::below("/dev", &mount.prefix).is_some() {
            return Err(Errno::Invalid.because("/dev is kept for a script's devices"));
        }
        if mount.access != Access::default()
            && (!caller.is_operator() || mount.connection.is_some())
        {
            return Err(denied(
                "only the operator names an endpoint, a region, a profile, headers, options or secrets, and not for a connection",
            ));
        }
        let location = match &mount.connection {
            Some(name) => within(self.connection(name, caller)?, mount)?,
            None => self.direct(mount.source.parse()?, caller)?,
        };
        if mount.connection.is_none() {
            location.variables().fill(&mut mount.access);
        }
        if let Location::Local { root } = &location {
            self.require_shared(root)?;
        }
        mount.mode.get_or_insert(if location == Location::Memory {
            Mode::Write
        } else {
            Mode::Read
        });
        mount.source = location.to_string();
        Ok(())
    }

    /// Refuses a directory that another replica of this store may not have.
    fn require_shared(&self, root: &Path) -> Result<()> {
        if self
            .shared_volumes
            .as_ref()
            .is_none_or(|tops| tops.iter().any(|top| root.starts_with(top)))
        {
            return Ok(());
        }
        Err(denied(format_args!(
            "{} is not under a --shared-volume, so other replicas could not see it",
            root.display()
        )))
    }

    /// A source that the caller names outright.
    fn direct(&self, location: Location, caller: &Identity) -> Result<Location> {
        match location {
            Location::Local { root } => {
                let allowed = |root: &Path| {
                    caller.is_operator()
                        || self.grants.allow_local(&caller.tenant, &self.allow_local, root)
                };
                // Only a caller who may mount a directory learns whether it exists.
                match tokio::task::block_in_place(|| root.canonicalize()) {
                    Ok(real) if allowed(&real) => Ok(Location::Local { root: real }),
                    Err(error) if allowed(&root) => Err(Error::from(error).about(root.display())),
                    _ => Err(denied(format_args!(
                        "{} is not under the server's --allow-local",
                        root.display()
                    ))),
                }
            }
            Location::Memory | Location::Calls => Ok(location),
            Location::Url(_) if caller.is_operator() => Ok(location),
            Location::Url(_) => match location.kind().map(|kind| kind.family) {
                // That is up to the service.
                Some(Family::Service) => Ok(location),
                Some(Family::Bucket) if caller.is_guest() => Ok(location),
                Some(Family::Bucket) => Err(denied(
                    "only the operator names a bucket: use one of the server's connections",
                )),
                Some(Family::Web) => Err(denied(
                    "only the operator names a web address: use one of the server's connections",
                )),
                _ => Err(denied(
                    "only the operator names this kind of source: use one of the server's connections",
                )),
            },
        }
    }
}

/// The part of a connection that a mount asks for.
fn within(connection: &Connection, mount: &MountSpec) -> Result<Location> {
    let whole: Location = connection.source.parse()?;
    let part = if mount.source.is_empty() { whole.clone() } else { mount.source.parse()? };
    // A web server may read `%2e%2e%2f` as a way up.
    if part.below(&whole).is_none_or(|rest| rest.contains('%')) {
        return Err(denied(format_args!("{part} is outside the connection")));
    }
    if mount.mode.unwrap_or_default() > connection.mode {
        return Err(denied(format_args!(
            "the connection allows only the mode {}",
            connection.mode
        )));
    }
    Ok(part)
}
