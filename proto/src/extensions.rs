//! Added commands and views on the wire.

use std::path::PathBuf;

use mirage_types::{
    Cost, CustomCommand, CustomView, Error, LocalProgram, ProviderEndpoint, Result, Runner, Scheme,
    SecretSource,
};

use crate::{
    files::twins,
    given, known, time,
    v1::{self, custom_command, provider_endpoint},
};

twins!(Cost, Expensive: Cheap, Partial, Network);

/// Converts each message of a repeated field.
pub fn each<M, T: TryFrom<M, Error = Error>>(messages: Vec<M>) -> Result<Vec<T>> {
    messages.into_iter().map(T::try_from).collect()
}

fn text(path: PathBuf) -> String {
    path.to_string_lossy().into_owned()
}

impl From<ProviderEndpoint> for v1::ProviderEndpoint {
    fn from(it: ProviderEndpoint) -> Self {
        Self {
            url: it.url,
            secret: it.secret.map(|secret| match secret {
                SecretSource::File { file } => provider_endpoint::Secret::SecretFile(file),
                SecretSource::Variable { env } => provider_endpoint::Secret::SecretEnv(env),
            }),
            scheme: match it.scheme {
                Scheme::Bearer => None,
                Scheme::ApiKey => Some(provider_endpoint::Scheme::ApiKey(true)),
                Scheme::User(user) => Some(provider_endpoint::Scheme::User(user)),
            },
            ca_cert: it.ca_cert.map(text).unwrap_or_default(),
            client_cert: it.client_cert.map(text).unwrap_or_default(),
            client_key: it.client_key.map(text).unwrap_or_default(),
        }
    }
}

impl From<v1::ProviderEndpoint> for ProviderEndpoint {
    fn from(it: v1::ProviderEndpoint) -> Self {
        Self {
            url: it.url,
            secret: it.secret.map(|secret| match secret {
                provider_endpoint::Secret::SecretFile(file) => SecretSource::File { file },
                provider_endpoint::Secret::SecretEnv(env) => SecretSource::Variable { env },
            }),
            scheme: match it.scheme {
                Some(provider_endpoint::Scheme::ApiKey(true)) => Scheme::ApiKey,
                Some(provider_endpoint::Scheme::User(user)) => Scheme::User(user),
                _ => Scheme::Bearer,
            },
            ca_cert: given(it.ca_cert).map(Into::into),
            client_cert: given(it.client_cert).map(Into::into),
            client_key: given(it.client_key).map(Into::into),
        }
    }
}

impl From<CustomCommand> for v1::CustomCommand {
    fn from(it: CustomCommand) -> Self {
        let runner = |runner| match runner {
            Runner::Provider(endpoint) => custom_command::Runner::Provider(endpoint.into()),
            Runner::Program(program) => custom_command::Runner::Program(v1::LocalProgram {
                argv: program.argv,
                environment: program.environment,
                readable: program.readable.into_iter().map(text).collect(),
                unconfined: program.unconfined,
                max_memory: program.max_memory,
            }),
        };
        Self {
            name: it.name,
            description: it.description,
            cost: v1::Cost::from(it.cost).into(),
            runner: it.runner.map(runner),
            max_file_size: it.max_file_size,
            timeout: it.timeout.map(time::span),
        }
    }
}

impl TryFrom<v1::CustomCommand> for CustomCommand {
    type Error = Error;

    fn try_from(it: v1::CustomCommand) -> Result<Self> {
        let runner = |runner| match runner {
            custom_command::Runner::Provider(endpoint) => Runner::Provider(endpoint.into()),
            custom_command::Runner::Program(program) => Runner::Program(LocalProgram {
                argv: program.argv,
                environment: program.environment,
                readable: program.readable.into_iter().map(Into::into).collect(),
                unconfined: program.unconfined,
                max_memory: program.max_memory,
            }),
        };
        Ok(Self {
            name: it.name,
            description: it.description,
            cost: known::<v1::Cost>("cost", it.cost)?.into(),
            runner: it.runner.map(runner),
            max_file_size: it.max_file_size,
            timeout: time::duration(it.timeout)?,
        })
    }
}

impl From<CustomView> for v1::CustomView {
    fn from(it: CustomView) -> Self {
        Self {
            extension: it.extension,
            name: it.name,
            description: it.description,
            provider: it.provider.map(Into::into),
            writable: it.writable,
            max_file_size: it.max_file_size,
            timeout: it.timeout.map(time::span),
        }
    }
}

impl TryFrom<v1::CustomView> for CustomView {
    type Error = Error;

    fn try_from(it: v1::CustomView) -> Result<Self> {
        Ok(Self {
            extension: it.extension,
            name: it.name,
            description: it.description,
            provider: it.provider.map(Into::into),
            writable: it.writable,
            max_file_size: it.max_file_size,
            timeout: time::duration(it.timeout)?,
        })
    }
}
