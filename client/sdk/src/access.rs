//! Credentials and tokens.

use data_encoding::BASE64;
use mirage_proto::{
    AGENT_HEADER, API_KEY_HEADER, Link, TOOL_HEADER, TOOL_MAY_SYNC, UNSTAGED_HEADER, right_numbers,
    v1::{self, access_service_client::AccessServiceClient},
};
use mirage_types::{Errno, Identity, Result, Right, TokenInfo, TokenSpec};
use tonic::{
    body::Body,
    codegen::http::{HeaderMap, HeaderName, HeaderValue, Request, header::AUTHORIZATION},
};
use tower::ServiceExt;

use crate::{
    Client,
    link::{all_pages, call},
};

impl Client {
    /// The same client, sending a header with each call. Its value is kept out of debug output.
    pub fn with_header(&self, name: HeaderName, value: &str) -> Result<Self> {
        let mut value = HeaderValue::from_str(value)
            .map_err(|_| Errno::Invalid.because("a credential cannot hold a control character"))?;
        value.set_sensitive(true);
        Ok(self.with_headers(HeaderMap::from_iter([(name, value)])))
    }

    /// The same client, with each of these headers on the calls that lack it.
    fn with_headers(&self, headers: HeaderMap) -> Self {
        self.editing_headers(move |present| {
            for (name, value) in &headers {
                present.entry(name).or_insert_with(|| value.clone());
            }
        })
    }

    /// A mark is added to those that a call has, and never replaces one: the strictest counts.
    fn with_tool_mark(&self, mark: HeaderValue) -> Self {
        self.editing_headers(move |present| {
            present.append(TOOL_HEADER, mark.clone());
        })
    }

    fn editing_headers(
        &self,
        edit: impl Fn(&mut HeaderMap) + Clone + Send + Sync + 'static,
    ) -> Self {
        let wrap = |link: &Link| {
            let edit = edit.clone();
            Link::new(link.clone().map_request(move |mut request: Request<Body>| {
                edit(request.headers_mut());
                request
            }))
        };
        Self::new(wrap(&self.data), self.command.as_ref().map(wrap))
    }

    /// The same client, with a bearer token: a minted one, a configured one or a JWT.
    pub fn with_token(&self, token: &str) -> Result<Self> {
        self.with_header(AUTHORIZATION, &format!("Bearer {}", token.trim()))
    }

    /// The same client, with a user and a password.
    pub fn with_password(&self, user: &str, password: &str) -> Result<Self> {
        let pair = BASE64.encode(format!("{user}:{password}").as_bytes());
        self.with_header(AUTHORIZATION, &format!("Basic {pair}"))
    }

    /// The same client, with an API key.
    pub fn with_api_key(&self, key: &str) -> Result<Self> {
        self.with_header(HeaderName::from_static(API_KEY_HEADER), key.trim())
    }

    /// The same client, with the credential, the agent and the marks of a request that it serves.
    #[must_use]
    pub fn forwarding(&self, request: &HeaderMap) -> Self {
        let own = [API_KEY_HEADER, AGENT_HEADER, UNSTAGED_HEADER].map(HeaderName::from_static);
        let names = own.into_iter().chain([AUTHORIZATION]);
        let header = |name: HeaderName| request.get(&name).map(|value| (name, value.clone()));
        let mut client = self.with_headers(names.filter_map(header).collect());
        for mark in request.get_all(TOOL_HEADER) {
            client = client.with_tool_mark(mark.clone());
        }
        client
    }

    /// The same client, for calls that a model chooses. Neither they nor their scripts can sync,
    /// presign, change a policy, or manage workspaces and tokens.
    #[must_use]
    pub fn as_tool(&self) -> Self {
        self.with_tool_mark(HeaderValue::from_static("1"))
    }

    /// As [`Client::as_tool`], with leave to sync. That is never over a conflict, nor under the
    /// policy `manual`.
    #[must_use]
    pub fn as_tool_allowing_sync(&self) -> Self {
        self.with_tool_mark(HeaderValue::from_static(TOOL_MAY_SYNC))
    }

    /// Who the caller is, if it has these rights and reaches this workspace.
    pub async fn check_access(
        &self,
        rights: &[Right],
        workspace: Option<&str>,
    ) -> Result<Identity> {
        let request = v1::CheckAccessRequest {
            rights: right_numbers(rights.iter().copied()),
            workspace: workspace.unwrap_or_default().to_owned(),
        };
        let reply = call!(self.data, AccessServiceClient::check_access, request)?;
        Ok(reply.identity.unwrap_or_default().into())
    }

    /// Mints a token, and gives its secret.
    pub async fn create_token(&self, spec: TokenSpec) -> Result<(TokenInfo, String)> {
        let request = v1::CreateTokenRequest::from(spec);
        let reply = call!(self.data, AccessServiceClient::create_token, request)?;
        Ok((reply.token.unwrap_or_default().into(), reply.secret))
    }

    /// The caller's token and those minted from it; for the operator, all.
    pub async fn tokens(&self) -> Result<Vec<TokenInfo>> {
        all_pages(|page_token| async move {
            let request = v1::ListTokensRequest { page_token, ..Default::default() };
            let page = call!(self.data, AccessServiceClient::list_tokens, request)?;
            Ok((page.tokens.into_iter().map(Into::into).collect(), page.next_page_token))
        })
        .await
    }

    /// Revokes a token and those minted from it, and counts them.
    pub async fn revoke_token(&self, id: &str) -> Result<u64> {
        let request = v1::RevokeTokenRequest { id: id.to_owned() };
        Ok(call!(self.data, AccessServiceClient::revoke_token, request)?.count)
    }
}
