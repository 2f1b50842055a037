//! An HTTP client that trusts the system's root certificates.

use std::sync::Arc;
use std::time::Duration;

use ureq::tls::{RootCerts, TlsConfig};

pub fn client(patience: Duration) -> ureq::Agent {
    #[expect(deprecated, reason = "the other provider adds megabytes to each tool, and minutes to the build")]
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
    let config = ureq::Agent::config_builder().tls_config(tls.build()).timeout_global(Some(patience));
    config.timeout_connect(Some(Duration::from_secs(30))).build().into()
}
