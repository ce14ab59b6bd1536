//! The data plane's answer to "who is calling?".

use mirage_proto::{EXEC_HEADER, SERVICE_HEADER};
use mirage_transport::auth::{Arrival, Caller, Credential, Gate, Origin};
use mirage_types::{Errno, Error, Identity, Result};

use super::Service;
use crate::{access::tokens, files::Workspaces};

const BEGIN_EXEC: &str = "/mirage.v1.SessionService/BeginExec";
const CHECK_ACCESS: &str = "/mirage.v1.AccessService/CheckAccess";
const CHECK_EXEC: &str = "/mirage.v1.SessionService/CheckExec";
const END_EXEC: &str = "/mirage.v1.SessionService/EndExec";

/// Whose call it is. A minted token narrows even the operator's, and one to an open server.
async fn identify(
    workspaces: &Workspaces,
    arrival: &Arrival<'_>,
    is_own: bool,
) -> Result<Identity> {
    let auth = &workspaces.policy.auth;
    match arrival.credential()? {
        Some(Credential::Bearer(secret)) if secret.starts_with(tokens::SECRET_PREFIX) => {
            tokens::holder_of(&workspaces.store, auth, &secret)
        }
        Some(credential) if auth.is_on() => auth.identify(&credential).await,
        _ if is_own => Ok(Identity::operator()),
        _ if !auth.is_on() => Ok(Identity::guest()),
        _ => Err(Errno::KeyRejected.because("the server needs a token: set MIRAGE_TOKEN")),
    }
}

#[tonic::async_trait]
impl Gate for Service {
    fn is_closed(&self) -> bool {
        self.workspaces.policy.auth.is_on()
    }

    async fn admit(&self, arrival: &Arrival<'_>) -> Result<Caller> {
        let policy = &self.workspaces.policy;
        let refuse = |identity: Option<&Identity>, error: Error| {
            self.workspaces.journal.note_turned_away(identity, arrival.method, &error);
            error
        };
        // A command plane on our socket file calls for others, so it is not taken for the operator.
        let service = arrival.headers.get(SERVICE_HEADER);
        let is_own = arrival.origin == Origin::Own && service.is_none();
        let is_service = is_own
            || !policy.auth.is_on()
            || service.is_some_and(|given| policy.auth.is_service(given.as_bytes()));
        let is_for_script = arrival.headers.contains_key(EXEC_HEADER);
        if !is_service && (service.is_some() || is_for_script) {
            let cause = "the command plane lacks the data plane's MIRAGE_SERVICE_TOKEN";
            return Err(refuse(None, Errno::KeyRejected.because(cause)));
        }
        let is_upkeep = is_service && [CHECK_EXEC, END_EXEC].contains(&arrival.method);
        let identity = match identify(&self.workspaces, arrival, is_own).await {
            // A script is watched, closed and journalled even if its token has died meanwhile.
            Err(error) if is_upkeep && error.errno() == Errno::KeyRejected => {
                Identity::named("service", [])
            }
            identity => identity.map_err(|error| refuse(None, error))?,
        };
        if !is_upkeep && !identity.is_operator() {
            // A script that has started is slowed down, since it cannot know which calls to repeat.
            let has_started = is_for_script
                || (service.is_some() && ![BEGIN_EXEC, CHECK_ACCESS].contains(&arrival.method));
            let paced = policy.pace(&identity.tenant, is_service && has_started).await;
            paced.map_err(|error| refuse(Some(&identity), error))?;
        }
        Ok(Caller { identity: identity.into(), is_service })
    }
}
