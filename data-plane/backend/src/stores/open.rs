//! Opening a store, if this build has it.

use std::sync::Arc;

use mirage_types::{Access, Errno, Result};

use crate::{
    address::{Address, Scheme},
    plain::Files,
};

#[cfg_attr(not(feature = "stores"), allow(unused_variables, reason = "there is nothing to open"))]
pub(crate) fn open(address: &Address, access: &Access) -> Result<Arc<dyn Files>> {
    match address.scheme {
        #[cfg(feature = "azure")]
        Scheme::Azure => super::services::azure(address, access),
        #[cfg(feature = "gcs")]
        Scheme::Gcs => super::services::gcs(address, access),
        #[cfg(feature = "webdav")]
        Scheme::WebDav => super::services::webdav(address, access),
        scheme => {
            let feature = if scheme == Scheme::Gcs { "gcs" } else { scheme.name() };
            Err(Errno::Unsupported.because(format_args!(
                "this build of Mirage lacks the feature '{feature}': build it with `--features {feature}`"
            )))
        }
    }
}

#[cfg(all(test, not(feature = "gcs")))]
mod tests {
    use super::*;

    #[test]
    fn a_missing_feature_is_named() {
        let address = Address::parse(Scheme::Gcs, "logs").unwrap();
        let error = open(&address, &Access::default()).err().unwrap();
        assert!(error.to_string().contains("--features gcs"), "{error}");
    }
}
