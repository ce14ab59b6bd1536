//! What becomes of a change when the source does not let Mirage read or keep an attribute.

use mirage_types::{Access, Error, Result};

use crate::settings::switch;

/// Whether the operator of a mount accepts that such an attribute is lost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Loss {
    #[default]
    Refused,
    Accepted,
}

impl Loss {
    pub(crate) const OPTION: &str = "allow_attribute_loss";

    pub(crate) fn of(access: &Access) -> Result<Self> {
        Ok(if switch(access, Self::OPTION)? == Some(true) { Self::Accepted } else { Self::Refused })
    }

    /// Fails with `cause`, unless the loss is accepted.
    pub(crate) fn permit(self, cause: Error) -> Result<()> {
        if self == Self::Refused {
            return Err(Self::refusal(&cause));
        }
        tracing::info!(%cause, "going on without an attribute, as the mount allows");
        Ok(())
    }

    /// `cause`, with the way to accept the loss.
    pub(crate) fn refusal(cause: &Error) -> Error {
        cause.errno().because(format_args!(
            "{cause}; to accept the loss, give the mount the option {}: \"true\"",
            Self::OPTION
        ))
    }
}
