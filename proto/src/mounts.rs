//! Workspaces and their mounts on the wire.

use mirage_types::{
    Access, Consistency, Errno, Error, Finding, Mode, MountInfo, MountSpec, Result, SecretSource,
    SyncPolicy, Verdict, WorkspaceInfo, WorkspaceSpec,
};

use crate::{each, files::twins, time, v1};

twins!(Mode, Read: Write, Exec);
twins!(Consistency, Lazy: Ttl, Cached, Always);
twins!(SyncPolicy, Staged: Manual, Immediate);
twins!(Verdict, Skipped: Passed, Warning, Failed);

/// The value of an enum field. A value that this version does not know is refused, not taken as the default.
pub fn known<T: TryFrom<i32>>(field: &str, number: i32) -> Result<T> {
    T::try_from(number)
        .map_err(|_| Errno::Invalid.because(format_args!("unknown {field} {number}")))
}

impl From<MountSpec> for v1::Mount {
    fn from(mount: MountSpec) -> Self {
        let Access { endpoint, region, profile, headers, options, secret_sources, .. } =
            mount.access;
        let secret = |(name, source): (String, SecretSource)| (name, source.into());
        Self {
            prefix: mount.prefix,
            source: mount.source,
            mode: mount.mode.map_or(v1::Mode::Unspecified, Into::into).into(),
            consistency: v1::Consistency::from(mount.consistency).into(),
            previews: mount.previews,
            encoding: mount.encoding.unwrap_or_default(),
            ttl: mount.ttl.map(time::span),
            connection: mount.connection.unwrap_or_default(),
            hide: mount.hide,
            read_only: mount.read_only,
            scratch: mount.scratch,
            access: Some(v1::Access {
                endpoint: endpoint.unwrap_or_default(),
                region: region.unwrap_or_default(),
                profile: profile.unwrap_or_default(),
                headers,
                options,
                secrets: secret_sources.into_iter().map(secret).collect(),
            }),
        }
    }
}

impl TryFrom<v1::Mount> for MountSpec {
    type Error = Error;

    fn try_from(mount: v1::Mount) -> Result<Self> {
        let v1::Access { endpoint, region, profile, headers, options, secrets } =
            mount.access.unwrap_or_default();
        let secret = |(name, source): (String, v1::SecretSource)| Ok((name, source.try_into()?));
        let mode = match known("mode", mount.mode)? {
            v1::Mode::Unspecified => None,
            mode => Some(mode.into()),
        };
        Ok(Self {
            prefix: mount.prefix,
            source: mount.source,
            mode,
            consistency: known::<v1::Consistency>("consistency", mount.consistency)?.into(),
            previews: mount.previews,
            encoding: given(mount.encoding),
            ttl: time::duration(mount.ttl)?,
            connection: given(mount.connection),
            hide: mount.hide,
            read_only: mount.read_only,
            scratch: mount.scratch,
            access: Access {
                endpoint: given(endpoint),
                region: given(region),
                profile: given(profile),
                headers,
                options,
                secret_sources: secrets.into_iter().map(secret).collect::<Result<_>>()?,
                ..Access::default()
            },
        })
    }
}

/// The value of a text field, unless it was left empty.
pub fn given(field: String) -> Option<String> {
    (!field.is_empty()).then_some(field)
}

impl From<WorkspaceSpec> for v1::Workspace {
    fn from(spec: WorkspaceSpec) -> Self {
        Self {
            name: spec.name.unwrap_or_default(),
            tenant: spec.tenant.unwrap_or_default(),
            mounts: spec.mounts.into_iter().map(Into::into).collect(),
            sync_policy: v1::SyncPolicy::from(spec.sync_policy).into(),
            allowed_hosts: spec.allowed_hosts,
            credentials: spec.credentials.into_iter().map(Into::into).collect(),
            programs: Some(spec.programs.into()),
            services: spec.services.into_iter().map(Into::into).collect(),
            scratch_ignored: spec.scratch_ignored,
            quota_bytes: spec.quota,
            commands: spec.commands.into_iter().map(Into::into).collect(),
            views: spec.views.into_iter().map(Into::into).collect(),
            ..Self::default()
        }
    }
}

impl TryFrom<v1::Workspace> for WorkspaceSpec {
    type Error = Error;

    fn try_from(workspace: v1::Workspace) -> Result<Self> {
        Ok(Self {
            name: given(workspace.name),
            tenant: given(workspace.tenant),
            mounts: workspace.mounts.into_iter().map(TryInto::try_into).collect::<Result<_>>()?,
            sync_policy: known::<v1::SyncPolicy>("sync policy", workspace.sync_policy)?.into(),
            allowed_hosts: workspace.allowed_hosts,
            credentials: each(workspace.credentials)?,
            programs: workspace.programs.unwrap_or_default().into(),
            services: each(workspace.services)?,
            scratch_ignored: workspace.scratch_ignored,
            quota: workspace.quota_bytes,
            commands: each(workspace.commands)?,
            views: each(workspace.views)?,
            admission: None,
        })
    }
}

impl From<WorkspaceInfo> for v1::Workspace {
    fn from(info: WorkspaceInfo) -> Self {
        let mount = |mount: MountInfo| v1::Mount {
            prefix: mount.prefix,
            source: mount.source,
            mode: v1::Mode::from(mount.mode).into(),
            consistency: v1::Consistency::from(mount.consistency).into(),
            previews: mount.previews,
            encoding: mount.encoding.unwrap_or_default(),
            ..v1::Mount::default()
        };
        Self {
            id: info.id,
            tenant: info.tenant,
            name: info.name.unwrap_or_default(),
            mounts: info.mounts.into_iter().map(mount).collect(),
            sync_policy: v1::SyncPolicy::from(info.sync_policy).into(),
            allowed_hosts: info.allowed_hosts,
            programs: info.programs.is_on().then(|| info.programs.into()),
            services: info.services.into_iter().map(Into::into).collect(),
            quota_bytes: Some(info.quota),
            staged_bytes: info.staged_bytes,
            create_time: Some(time::stamp(info.created)),
            parent: info.parent.unwrap_or_default(),
            ..Self::default()
        }
    }
}

impl From<v1::Workspace> for WorkspaceInfo {
    fn from(workspace: v1::Workspace) -> Self {
        let mount = |mount: v1::Mount| MountInfo {
            mode: mount.mode().into(),
            consistency: mount.consistency().into(),
            previews: mount.previews,
            encoding: given(mount.encoding),
            prefix: mount.prefix,
            source: mount.source,
        };
        Self {
            sync_policy: workspace.sync_policy().into(),
            id: workspace.id,
            tenant: workspace.tenant,
            name: given(workspace.name),
            mounts: workspace.mounts.into_iter().map(mount).collect(),
            services: workspace.services.into_iter().flat_map(TryInto::try_into).collect(),
            allowed_hosts: workspace.allowed_hosts,
            programs: workspace.programs.unwrap_or_default().into(),
            quota: workspace.quota_bytes.unwrap_or_default(),
            staged_bytes: workspace.staged_bytes,
            parent: given(workspace.parent),
            created: time::instant(workspace.create_time).ok().flatten().unwrap_or_default(),
        }
    }
}

impl From<Finding> for v1::Finding {
    fn from(Finding { check, verdict, detail, advice }: Finding) -> Self {
        let verdict = v1::Verdict::from(verdict).into();
        Self { check, verdict, detail, advice: advice.unwrap_or_default() }
    }
}

impl From<v1::Finding> for Finding {
    fn from(finding: v1::Finding) -> Self {
        Self {
            verdict: finding.verdict().into(),
            check: finding.check,
            detail: finding.detail,
            advice: given(finding.advice),
        }
    }
}
