//! The data plane's answer to "who is calling?".

use mirage_proto::{EXEC_HEADER, SERVICE_HEADER};
use mirage_transport::auth::{Arrival, Caller, Credential, Gate, Origin};
use mirage_types::{Errno, Identity, Result};

use super::tokens::SECRET_PREFIX;
use crate::DataPlane;

const BEGIN_EXEC: &str = "/mirage.v1.SessionService/BeginExec";
const CHECK_ACCESS: &str = "/mirage.v1.AccessService/CheckAccess";
const CHECK_EXEC: &str = "/mirage.v1.SessionService/CheckExec";
const END_EXEC: &str = "/mirage.v1.SessionService/EndExec";

impl DataPlane {
    /// Whose call it is. A minted token narrows even the operator's, and one to an open server.
    async fn identify(&self, arrival: &Arrival<'_>, is_own: bool) -> Result<Identity> {
        match arrival.credential()? {
            Some(Credential::Bearer(secret)) if secret.starts_with(SECRET_PREFIX) => {
                self.holder_of(&secret)
            }
            Some(credential) if self.auth.is_on() => self.auth.identify(&credential).await,
            _ if is_own => Ok(Identity::operator()),
            _ if !self.auth.is_on() => Ok(Identity::guest()),
            _ => Err(Errno::KeyRejected.because("the server needs a token: set MIRAGE_TOKEN")),
        }
    }
}

#[tonic::async_trait]
impl Gate for DataPlane {
    fn is_closed(&self) -> bool {
        self.auth.is_on()
    }

    async fn admit(&self, arrival: &Arrival<'_>) -> Result<Caller> {
        // A command plane on our socket file calls for others, so it is not taken for the operator.
        let service = arrival.headers.get(SERVICE_HEADER);
        let is_own = arrival.origin == Origin::Own && service.is_none();
        let is_service = is_own
            || !self.auth.is_on()
            || service.is_some_and(|given| self.auth.is_service(given.as_bytes()));
        let refuse =
            |identity: Option<&Identity>, error| self.turn_away(identity, arrival.method, error);
        let is_upkeep = is_service && [CHECK_EXEC, END_EXEC].contains(&arrival.method);
        if !is_service && (service.is_some() || arrival.headers.contains_key(EXEC_HEADER)) {
            let cause = "the command plane lacks the data plane's MIRAGE_SERVICE_TOKEN";
            return Err(refuse(None, Errno::KeyRejected.because(cause)));
        }
        let identity = match self.identify(arrival, is_own).await {
            // A script is watched, closed and journalled even if its token has died meanwhile.
            Err(error) if is_upkeep && error.errno() == Errno::KeyRejected => {
                Identity::named("service", [])
            }
            identity => identity.map_err(|error| refuse(None, error))?,
        };
        if !is_upkeep && !identity.is_operator() {
            // A script that has started is slowed down, since it cannot know which calls to repeat.
            let may_wait = is_service
                && (arrival.headers.contains_key(EXEC_HEADER)
                    || service.is_some() && ![BEGIN_EXEC, CHECK_ACCESS].contains(&arrival.method));
            self.pace(&identity.tenant, may_wait)
                .await
                .map_err(|error| refuse(Some(&identity), error))?;
        }
        Ok(Caller { identity: identity.into(), is_service })
    }
}
