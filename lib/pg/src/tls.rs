//! TLS as the URL asks, with the meanings that libpq gives to `sslmode` and its companions.

use std::collections::HashMap;
use std::sync::Arc;

use postgres::config::SslMode;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use th_error::{Error, Result};
use tokio_postgres_rustls::MakeRustlsConnect;

const MODES: [&str; 6] = ["disable", "allow", "prefer", "require", "verify-ca", "verify-full"];

#[derive(Clone)]
pub struct Tls {
    mode: SslMode,
    connector: MakeRustlsConnect,
}

impl Tls {
    pub const KEYS: [&str; 4] = ["sslmode", "sslrootcert", "sslcert", "sslkey"];

    pub fn of(settings: &HashMap<&str, String>) -> Result<Tls> {
        let [mode, roots, certificate, key] = Tls::KEYS.map(|key| settings.get(key).map(String::as_str));
        let mode = mode.unwrap_or(if roots == Some("system") { "verify-full" } else { "prefer" });
        if !MODES.contains(&mode) {
            return Err(Error::new("bad-config", format!("unknown sslmode `{mode}`")).suggest(mode, MODES));
        }
        if roots == Some("system") && !mode.starts_with("verify") {
            return Err(Error::new(
                "bad-config",
                format!("sslmode `{mode}` is too weak for sslrootcert=system"),
            )
            .hint("use verify-full"));
        }
        #[expect(
            deprecated,
            reason = "the other provider adds megabytes to each tool, and minutes to the build"
        )]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        // Any public authority would vouch for anyone, so with the system's roots the name is always checked.
        let checks_name = mode == "verify-full" || matches!(roots, None | Some("system"));
        let chain = (mode.starts_with("verify") || roots.is_some())
            .then(|| chain_verifier(roots, &provider))
            .transpose()?;
        let named = roots.filter(|file| *file != "system").map_or(Ok(Vec::new()), certificates)?;
        let verifier = Arc::new(Verifier { chain, named, checks_name, provider: provider.clone() });
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(bad("TLS"))?;
        let builder = builder.dangerous().with_custom_certificate_verifier(verifier);
        let config = match certificate {
            Some(file) => {
                let key = PrivateKeyDer::from_pem_file(key.unwrap_or(file)).map_err(bad("sslkey"))?;
                builder.with_client_auth_cert(certificates(file)?, key).map_err(bad("sslcert"))?
            }
            None => builder.with_no_client_auth(),
        };
        let mode = match mode {
            "disable" => SslMode::Disable,
            "allow" | "prefer" => SslMode::Prefer,
            _ => SslMode::Require,
        };
        Ok(Tls { mode, connector: MakeRustlsConnect::new(config) })
    }

    pub fn mode(&self) -> SslMode {
        self.mode
    }

    pub fn connector(&self) -> MakeRustlsConnect {
        self.connector.clone()
    }
}

fn chain_verifier(roots: Option<&str>, provider: &Arc<CryptoProvider>) -> Result<Arc<WebPkiServerVerifier>> {
    let mut store = RootCertStore::empty();
    store.add_parsable_certificates(match roots {
        None | Some("system") => rustls_native_certs::load_native_certs().certs,
        Some(file) => certificates(file)?,
    });
    WebPkiServerVerifier::builder_with_provider(store.into(), provider.clone())
        .build()
        .map_err(bad("sslrootcert"))
}

fn certificates(file: &str) -> Result<Vec<CertificateDer<'static>>> {
    CertificateDer::pem_file_iter(file).and_then(Iterator::collect).map_err(bad(file))
}

fn bad<E: std::fmt::Display>(what: &str) -> impl Fn(E) -> Error {
    move |cause| {
        Error::new("bad-config", format!("the journal cannot use {what}: {cause}"))
            .hint("name a PEM file in its URL")
    }
}

#[derive(Debug)]
struct Verifier {
    /// `None` if the URL asks only for encryption.
    chain: Option<Arc<WebPkiServerVerifier>>,
    /// Those in the file `sslrootcert`.
    named: Vec<CertificateDer<'static>>,
    checks_name: bool,
    provider: Arc<CryptoProvider>,
}

type Checked<T> = Result<T, rustls::Error>;

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer,
        others: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Checked<ServerCertVerified> {
        use CertificateError::{NotValidForName, NotValidForNameContext, Other};
        match self.chain.as_ref().map(|chain| chain.verify_server_cert(own, others, name, ocsp, now)) {
            // The name is looked at last, so the chain is sound.
            Some(Err(rustls::Error::InvalidCertificate(NotValidForName | NotValidForNameContext { .. })))
                if !self.checks_name =>
            {
                Ok(ServerCertVerified::assertion())
            }
            // PostgreSQL's manual makes a certificate that is its own authority, which rustls refuses once its
            // dates have passed the check.
            Some(Err(rustls::Error::InvalidCertificate(Other(_)))) if self.named.contains(own) => {
                if self.checks_name {
                    verify_server_name(&own.try_into()?, name)?;
                }
                Ok(ServerCertVerified::assertion())
            }
            verdict => verdict.unwrap_or(Ok(ServerCertVerified::assertion())),
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        own: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Checked<HandshakeSignatureValid> {
        verify_tls12_signature(message, own, signed, &self.provider.signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        own: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Checked<HandshakeSignatureValid> {
        verify_tls13_signature(message, own, signed, &self.provider.signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}
