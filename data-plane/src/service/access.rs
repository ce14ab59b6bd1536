//! `AccessService`.

use mirage_proto::{
    given, known_rights,
    v1::{self, access_service_server::AccessService},
};
use tonic::Request;

use super::call::{Reply, next_token, page_size};
use crate::{DataPlane, workspace::find_for};

#[tonic::async_trait]
impl AccessService for DataPlane {
    async fn check_access(
        &self,
        request: Request<v1::CheckAccessRequest>,
    ) -> Reply<v1::CheckAccessResponse> {
        self.handle(request, async |call, it| {
            let plane = call.unscripted()?;
            known_rights(&it.rights)?
                .into_iter()
                .try_for_each(|right| call.require_in(&it.workspace, right))?;
            if !it.workspace.is_empty() {
                plane.store.read(|sql| find_for(sql, &call.caller, &it.workspace))?;
            }
            Ok(v1::CheckAccessResponse { identity: Some((*call.caller).clone().into()) })
        })
        .await
    }

    async fn create_token(
        &self,
        request: Request<v1::CreateTokenRequest>,
    ) -> Reply<v1::CreateTokenResponse> {
        self.handle(request, async |call, it| {
            let (token, secret) = call.unmarked()?.mint(&call.caller, &it.try_into()?)?;
            Ok(v1::CreateTokenResponse { token: Some(token.into()), secret })
        })
        .await
    }

    async fn list_tokens(
        &self,
        request: Request<v1::ListTokensRequest>,
    ) -> Reply<v1::ListTokensResponse> {
        self.handle(request, async |call, it| {
            let size = page_size(it.page_size);
            let page =
                call.unmarked()?.tokens(&call.caller, given(it.tenant), &it.page_token, size)?;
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
        self.handle(request, async |call, it| {
            Ok(v1::RevokeTokenResponse { count: call.unmarked()?.revoke(&call.caller, &it.id)? })
        })
        .await
    }
}
