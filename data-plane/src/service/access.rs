//! `AccessService`.

use mirage_proto::{
    given, known_rights,
    v1::{self, access_service_server::AccessService},
};
use tonic::Request;

use super::{
    Service,
    pages::{next_token, page_size},
    rpcs,
    server::Reply,
};
use crate::access::{reach, tokens};

#[tonic::async_trait]
impl AccessService for Service {
    async fn check_access(
        &self,
        request: Request<v1::CheckAccessRequest>,
    ) -> Reply<v1::CheckAccessResponse> {
        self.handle(rpcs::CHECK_ACCESS, request, async |call, it| {
            for right in known_rights(&it.rights)? {
                call.require_in(&it.workspace, right)?;
            }
            if !it.workspace.is_empty() {
                reach::find(&self.workspaces.store, &call.caller, &it.workspace)?;
            }
            Ok(v1::CheckAccessResponse { identity: Some((*call.caller).clone().into()) })
        })
        .await
    }

    async fn create_token(
        &self,
        request: Request<v1::CreateTokenRequest>,
    ) -> Reply<v1::CreateTokenResponse> {
        self.handle(rpcs::CREATE_TOKEN, request, async |call, it| {
            let auth = &self.workspaces.policy.auth;
            let (token, secret) =
                tokens::mint(&self.workspaces.store, auth, &call.caller, &it.try_into()?)?;
            Ok(v1::CreateTokenResponse { token: Some(token.into()), secret })
        })
        .await
    }

    async fn list_tokens(
        &self,
        request: Request<v1::ListTokensRequest>,
    ) -> Reply<v1::ListTokensResponse> {
        self.handle(rpcs::LIST_TOKENS, request, async |call, it| {
            let size = page_size(it.page_size);
            let page = tokens::list(
                &self.workspaces.store,
                &call.caller,
                given(it.tenant),
                &it.page_token,
                size,
            )?;
            let next_page_token = next_token(&page, size, |token| &token.identity.id);
            Ok(v1::ListTokensResponse {
                tokens: page.into_iter().map(Into::into).collect(),
                next_page_token,
            })
        })
        .await
    }

    async fn revoke_token(
        &self,
        request: Request<v1::RevokeTokenRequest>,
    ) -> Reply<v1::RevokeTokenResponse> {
        self.handle(rpcs::REVOKE_TOKEN, request, async |call, it| {
            Ok(v1::RevokeTokenResponse {
                count: tokens::revoke(&self.workspaces.store, &call.caller, &it.id)?,
            })
        })
        .await
    }
}
