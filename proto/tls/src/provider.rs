//! The cryptography that every TLS connection uses.

use std::sync::Arc;

use rustls::crypto::{CryptoProvider, ring};

#[allow(deprecated, reason = "the other provider needs cmake to build")]
fn new_provider() -> CryptoProvider {
    ring::default_provider()
}

pub(crate) fn provider() -> Arc<CryptoProvider> {
    Arc::new(new_provider())
}

/// Makes Mirage's provider the default of this process. Call it before building a client of a
/// library that makes its own TLS connections, such as `reqwest`. It may be called many times.
pub fn install_provider() {
    // This fails only if there is a provider already, which serves as well.
    let _ = new_provider().install_default();
}
