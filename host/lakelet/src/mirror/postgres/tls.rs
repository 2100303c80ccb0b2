//! TLS as libpq's `sslmode` asks for it.

use std::path::PathBuf;
use std::sync::Arc;

use aws_lc_rs::digest;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};

use crate::mirror::database::ServerUrl;
use crate::{Error, Result};

type Checked<T> = std::result::Result<T, rustls::Error>;

#[derive(Clone)]
pub struct Tls {
    /// Absent if it is not tried.
    pub config: Option<Arc<ClientConfig>>,
    pub is_required: bool,
}

/// The lower modes only encrypt, and so take any certificate.
#[derive(Debug)]
struct Verifier {
    roots: Option<RootCertStore>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Tls {
    pub fn new(url: &mut ServerUrl) -> Result<Self> {
        let mode = url.take("sslmode", "PGSSLMODE");
        let mut file = |name: &str, variable: &str, usual: &str| {
            let usual = dirs::home_dir().map(|home| home.join(".postgresql").join(usual)).filter(|path| path.exists());
            url.take(name, variable).map(PathBuf::from).or(usual)
        };
        let root = file("sslrootcert", "PGSSLROOTCERT", "root.crt");
        let identity = file("sslcert", "PGSSLCERT", "postgresql.crt").zip(file("sslkey", "PGSSLKEY", "postgresql.key"));
        let uses_system = root.as_ref().is_some_and(|path| path.as_os_str() == "system");
        let mode = mode.as_deref().unwrap_or(if uses_system { "verify-full" } else { "prefer" });
        let roots = match mode {
            "disable" => return Ok(Self { config: None, is_required: false }),
            "allow" | "prefer" | "require" if root.is_none() => None,
            "allow" | "prefer" | "require" | "verify-ca" | "verify-full" => {
                Some(roots(root.clone().filter(|_| !uses_system))?)
            }
            _ => return Err(Error::invalid("sslmode is disable, allow, prefer, require, verify-ca or verify-full")),
        };
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        // Anyone can get some certificate from the system's authorities.
        let checks_name = mode == "verify-full" || root.is_none() || uses_system;
        let verifier = Verifier { roots, checks_name, algorithms: provider.signature_verification_algorithms };
        let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let builder =
            builder.map_err(Error::invalid_because)?.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
        let config = match identity {
            Some((certificate, key)) => {
                let key = PrivateKeyDer::from_pem_file(&key).map_err(|error| unreadable(&key, &error))?;
                builder.with_client_auth_cert(certificates(&certificate)?, key).map_err(Error::invalid_because)?
            }
            None => builder.with_no_client_auth(),
        };
        Ok(Self { config: Some(config.into()), is_required: !matches!(mode, "allow" | "prefer") })
    }
}

/// The hash that ties a login to this certificate: by that of its signature, and at least SHA-256 (RFC 5929).
pub fn end_point(certificate: &[u8]) -> Vec<u8> {
    const RSA: &[u8] = b"\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x01";
    const ECDSA: &[u8] = b"\x06\x08\x2a\x86\x48\xce\x3d\x04\x03";
    let names = |family: &[u8], last: u8| memchr::memmem::find(certificate, &[family, &[last]].concat()).is_some();
    let algorithm = match () {
        () if names(RSA, 13) || names(ECDSA, 4) => &digest::SHA512,
        () if names(RSA, 12) || names(ECDSA, 3) => &digest::SHA384,
        () => &digest::SHA256,
    };
    digest::digest(algorithm, certificate).as_ref().to_vec()
}

fn roots(file: Option<PathBuf>) -> Result<RootCertStore> {
    let mut roots = RootCertStore::empty();
    let found = file.map_or_else(|| Ok(rustls_native_certs::load_native_certs().certs), |path| certificates(&path))?;
    roots.add_parsable_certificates(found);
    Ok(roots)
}

fn certificates(path: &std::path::Path) -> Result<Vec<CertificateDer<'static>>> {
    CertificateDer::pem_file_iter(path).and_then(Iterator::collect).map_err(|error| unreadable(path, &error))
}

fn unreadable(path: &std::path::Path, error: &rustls::pki_types::pem::Error) -> Error {
    Error::invalid(format!("cannot read {} as PEM: {error}", path.display()))
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Checked<ServerCertVerified> {
        if let Some(roots) = &self.roots {
            let parsed = ParsedCertificate::try_from(certificate)?;
            verify_server_cert_signed_by_trust_anchor(&parsed, roots, chain, now, self.algorithms.all)?;
            self.checks_name.then(|| verify_server_name(&parsed, name)).transpose()?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Checked<HandshakeSignatureValid> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Checked<HandshakeSignatureValid> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
