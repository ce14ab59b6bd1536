//! Two servers with authentication on.

use futures::future::join_all;
use mirage_proto::{
    from_status,
    v1::{self, workspace_service_client::WorkspaceServiceClient},
};
use mirage_sdk::{Client, Error, Right, TokenSpec};
use tonic::{Request, transport::Channel};

use super::{Layout, Mirage};
use crate::{Output, Scratch, block_on, closed_endpoint, output};

/// The operator's token.
pub const ADMIN_TOKEN: &str = "planted-admin-token";
/// The command plane's token.
pub const SERVICE_TOKEN: &str = "planted-service-token";

/// A [`Mirage`] whose own commands run as the operator.
pub struct Guarded {
    /// The installation.
    pub mirage: Mirage,
    _settings: Scratch,
}

impl Guarded {
    /// Starts it with this configuration of the data plane, and no S3 of the server's own.
    pub fn start(configuration: &str) -> Self {
        Self::with_variables(configuration, &[])
    }

    /// Starts it with more variables for every process.
    pub fn with_variables(configuration: &str, variables: &[(&str, &str)]) -> Self {
        let settings = Scratch::default();
        let file = settings.write("data-plane.yaml", configuration);
        let own = [
            ("MIRAGE_ADMIN_TOKEN", ADMIN_TOKEN),
            ("MIRAGE_SERVICE_TOKEN", SERVICE_TOKEN),
            ("MIRAGE_TOKEN", ADMIN_TOKEN),
            ("MIRAGE_CONFIG", file.to_str().unwrap()),
        ];
        let variables = [&own, variables].concat();
        let mirage = Mirage::with_variables(Layout::Separate, &closed_endpoint(), &variables);
        Self { mirage, _settings: settings }
    }

    /// A client with no credential.
    pub fn anonymous(&self) -> Client {
        let [data, command] = self.mirage.addresses();
        block_on(async { Client::connect(data, command) }).unwrap()
    }

    /// A client with a token.
    pub fn client(&self, token: &str) -> Client {
        self.anonymous().with_token(token).unwrap()
    }

    /// The secret of a new token, which the operator mints.
    pub fn token(&self, tenant: &str, rights: &[Right]) -> String {
        let tenant = Some(tenant.to_owned());
        let rights = rights.iter().copied().collect();
        let spec = TokenSpec { tenant, rights, ..TokenSpec::default() };
        block_on(self.client(ADMIN_TOKEN).create_token(spec)).unwrap().1
    }

    /// Makes `count` calls at once, with no retry, and gives the errors of those that fail.
    pub fn flood(&self, token: &str, count: usize) -> Vec<Error> {
        block_on(async {
            let url = format!("http://{}", self.mirage.addresses()[0]);
            let channel = Channel::from_shared(url).unwrap().connect().await.unwrap();
            let call = async |_| {
                let mut request = Request::new(v1::ListWorkspacesRequest::default());
                request
                    .metadata_mut()
                    .insert("authorization", format!("Bearer {token}").parse().unwrap());
                WorkspaceServiceClient::new(channel.clone()).list_workspaces(request).await.err()
            };
            join_all((0..count).map(call)).await.iter().flatten().map(from_status).collect()
        })
    }

    /// Runs `mirage ARGUMENTS` with a token.
    pub fn cli(&self, token: &str, arguments: &[&str]) -> Output {
        output(self.mirage.command(arguments).env("MIRAGE_TOKEN", token), b"")
    }

    /// Runs `mirage token create ARGUMENTS` with a token, and gives the new one's secret.
    #[track_caller]
    pub fn mint(&self, token: &str, arguments: &[&str]) -> String {
        self.cli(token, &[&["token", "create"], arguments].concat()).ok().trim().to_owned()
    }
}
