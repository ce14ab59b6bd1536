//! Who may give a workspace which service.

use std::{collections::BTreeMap, time::Duration};

use mirage_backend::Location;
use mirage_types::{
    CALLS, Errno, Error, Identity, McpServer, Mode, MountSpec, Printable, RESOURCES_SCHEME, Result,
    Service, ToolRule, WorkspaceSpec,
};
use serde::Deserialize;

use super::{
    Policy,
    grants::{is_among, seconds},
};

const MAX_SERVICES: usize = 64;

/// A service that tenants may add without knowing how to reach it.
#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ServiceConnection {
    /// How the data plane reaches it.
    pub server: McpServer,
    /// The tenants that may add it, or `*`.
    #[serde(default)]
    pub tenants: Vec<String>,
    /// The rules for its tools.
    #[serde(default)]
    pub tools: BTreeMap<String, ToolRule>,
    /// The longest that a call may take, in seconds.
    #[serde(default, deserialize_with = "seconds")]
    pub timeout: Option<Duration>,
}

impl ServiceConnection {
    pub(super) fn service(&self, name: &str) -> Service {
        Service {
            name: name.to_owned(),
            server: Some(self.server.clone()),
            tools: self.tools.clone(),
            timeout: self.timeout,
            ..Service::default()
        }
    }
}

fn denied(why: impl std::fmt::Display) -> Error {
    Errno::AccessDenied.because(why)
}

fn named<'a>(spec: &'a WorkspaceSpec, name: &str) -> Result<&'a Service> {
    let found = spec.services.iter().find(|service| service.name == name);
    found.ok_or_else(|| {
        Errno::NotFound.because(format_args!("no such service: {}", Printable(name)))
    })
}

/// Refuses a caller who may not add a service, remove it or mount its resources.
pub(crate) fn require_authority(service: &Service, caller: &Identity) -> Result<()> {
    if service.connection.is_some() || caller.is_operator() {
        return Ok(());
    }
    Err(denied("only the operator names a server: use one of the data plane's own services"))
}

impl Policy {
    /// A workspace's service with its server and its rules, as far as the settings still allow it.
    pub(crate) fn service(&self, spec: &WorkspaceSpec, name: &str) -> Result<Service> {
        let service = named(spec, name)?;
        let Some(connection) = &service.connection else { return Ok(service.clone()) };
        let tenant = spec.tenant.as_deref().unwrap_or_default();
        let is_open = !self.auth.is_on() && tenant == mirage_types::DEFAULT_TENANT;
        match self.grants.services.get(connection) {
            Some(granted) if is_open || is_among(&granted.tenants, tenant) => {
                Ok(granted.service(name))
            }
            _ => Err(denied(format_args!(
                "the data plane has no service '{}' for this tenant",
                Printable(connection)
            ))),
        }
    }

    /// Adds a service to a workspace, and with the first of them the mount for staged calls.
    pub(crate) fn admit_service(
        &self,
        spec: &mut WorkspaceSpec,
        service: Service,
        caller: &Identity,
    ) -> Result<()> {
        service.check()?;
        require_authority(&service, caller)?;
        if spec.services.len() >= MAX_SERVICES {
            return Err(Errno::TooBig
                .because(format_args!("a workspace has at most {MAX_SERVICES} services")));
        }
        let name = service.name.clone();
        let Err(place) = spec.services.binary_search_by(|other| other.name.cmp(&name)) else {
            return Err(
                Errno::Exists.because(format_args!("the workspace has a service {name} already"))
            );
        };
        spec.services.insert(place, service);
        self.service(spec, &name)?;
        let source = Location::Calls.to_string();
        match spec.mounts.iter().find(|mount| mount.prefix == CALLS) {
            Some(mount) if mount.source == source => {}
            Some(_) => {
                return Err(
                    Errno::Exists.because(format_args!("{CALLS} is needed for staged calls"))
                );
            }
            None => {
                let prefix = CALLS.to_owned();
                spec.mounts.push(MountSpec {
                    prefix,
                    source,
                    mode: Some(Mode::Write),
                    ..MountSpec::default()
                });
                spec.mounts.sort_by(|a, b| a.prefix.cmp(&b.prefix));
            }
        }
        Ok(())
    }
}

/// Refuses a mount that has to do with services, unless the workspace and the caller allow it.
pub(super) fn admit_mount(
    spec: &WorkspaceSpec,
    mount: &MountSpec,
    caller: &Identity,
) -> Result<()> {
    let is_for_calls = mount.source == Location::Calls.to_string();
    let is_below = mirage_types::path::below(CALLS, &mount.prefix).is_some();
    if is_for_calls != (mount.prefix == CALLS) || (is_below && !is_for_calls) {
        return Err(Errno::Invalid.because(format_args!("{CALLS} is kept for staged calls")));
    }
    match mount.source.strip_prefix(RESOURCES_SCHEME) {
        Some(name) => require_authority(named(spec, name)?, caller),
        None => Ok(()),
    }
}
