//! TLS with libpq's three levels of trust.

use std::error::Error as _;
use std::io;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{
    WebPkiSupportedAlgorithms, ring, verify_tls12_signature, verify_tls13_signature_with_raw_key,
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, SubjectPublicKeyInfoDer, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;
use x509_cert::der::oid::db::{rfc4519::COMMON_NAME, rfc5280::ID_CE_SUBJECT_ALT_NAME};
use x509_cert::der::{Decode, Encode};
use x509_cert::{Certificate, TbsCertificate};

/// The `sslrootcert` that stands for the operating system's authorities.
const SYSTEM_ROOTS: &str = "system";

/// What is checked of the server's certificate.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Verify {
    Nothing,
    Issuer,
    IssuerAndHost,
}

/// Reads `sslmode` and `sslrootcert`, of whose values the client library knows only some.
pub(super) fn connector(
    mode: Option<&str>,
    root: Option<String>,
) -> Result<(SslMode, MakeRustlsConnect), String> {
    let mode = mode.unwrap_or("prefer");
    let root = root.or_else(|| usual_root_file().filter(|_| !["allow", "prefer"].contains(&mode)));
    let (ssl_mode, verify) = match (mode, root.as_deref()) {
        ("disable", _) => (SslMode::Disable, Verify::Nothing),
        ("allow" | "prefer", None) => (SslMode::Prefer, Verify::Nothing),
        ("require", None) => (SslMode::Require, Verify::Nothing),
        // Anybody can get a certificate from a public authority, so its name must count.
        ("verify-full", _)
        | ("allow" | "prefer" | "require" | "verify-ca", None | Some(SYSTEM_ROOTS)) => {
            (SslMode::Require, Verify::IssuerAndHost)
        }
        ("allow" | "prefer" | "require" | "verify-ca", _) => (SslMode::Require, Verify::Issuer),
        _ => {
            let modes = "disable, prefer, require, verify-ca or verify-full";
            return Err(format!("sslmode (or PGSSLMODE) must be {modes}"));
        }
    };
    #[allow(
        deprecated,
        reason = "ring has no post-quantum key exchange, but is far quicker to build"
    )]
    let provider = Arc::new(ring::default_provider());
    let (trusted, roots) = match verify {
        Verify::Nothing => (Vec::new(), RootCertStore::empty()),
        _ => roots(root.as_deref().unwrap_or(SYSTEM_ROOTS))?,
    };
    let verifier = Verifier {
        verify,
        trusted,
        roots,
        algorithms: provider.signature_verification_algorithms,
    };
    let mut config = ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .map_err(|error| error.to_string())?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth();
    // A server insists on this under `sslnegotiation=direct`.
    config.alpn_protocols = vec![b"postgresql".to_vec()];
    Ok((ssl_mode, MakeRustlsConnect::new(config)))
}

/// What is wrong with the server's certificate, and what to do about it.
pub(super) fn explain(error: &tokio_postgres::Error) -> Option<String> {
    let cause = error.source()?.downcast_ref::<io::Error>()?.get_ref()?;
    let error @ rustls::Error::InvalidCertificate(fault) = cause.downcast_ref()? else {
        return None;
    };
    let remedy = match fault {
        CertificateError::UnknownIssuer | CertificateError::BadSignature => {
            "set sslrootcert to the file of the authority that signed the server's certificate"
        }
        CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. } => {
            "connect by the name that the certificate has, or give it this one as a subjectAltName"
        }
        CertificateError::Other(_) => {
            "an X.509 version 1 certificate, or an authority's, is trusted only if it is itself in \
             sslrootcert; put it there, or give the server a version 3 certificate with a subjectAltName"
        }
        _ => "give the server a new certificate",
    };
    Some(format!("{error}; {remedy}"))
}

/// Where libpq looks for authorities, if that file exists.
fn usual_root_file() -> Option<String> {
    let path = std::env::home_dir()?.join(".postgresql/root.crt");
    path.exists().then(|| path.to_string_lossy().into())
}

fn roots(source: &str) -> Result<(Vec<CertificateDer<'static>>, RootCertStore), String> {
    let certificates: Vec<_> = match source {
        SYSTEM_ROOTS => rustls_native_certs::load_native_certs().certs,
        path => CertificateDer::pem_file_iter(path)
            .and_then(Iterator::collect)
            .map_err(|error| format!("cannot read sslrootcert {path}: {error}"))?,
    };
    let mut roots = RootCertStore::empty();
    match roots.add_parsable_certificates(certificates.clone()) {
        (0, _) => Err(format!("sslrootcert {source} holds no certificate")),
        _ => Ok((certificates, roots)),
    }
}

#[derive(Debug)]
struct Verifier {
    verify: Verify,
    /// A server may show one of these as its own, as with a self-signed certificate.
    trusted: Vec<CertificateDer<'static>>,
    roots: RootCertStore,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if self.trusted.contains(certificate) {
            check_dates(&fields(certificate)?, now)?;
        } else if self.verify != Verify::Nothing {
            verify_server_cert_signed_by_trust_anchor(
                &ParsedCertificate::try_from(certificate)?,
                &self.roots,
                intermediates,
                now,
                self.algorithms.all,
            )?;
        }
        if self.verify == Verify::IssuerAndHost && !is_named_only(&fields(certificate)?, host) {
            verify_server_name(&ParsedCertificate::try_from(certificate)?, host)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        // By its key alone, since rustls reads no certificate of X.509 version 1.
        let key = fields(certificate)?.subject_public_key_info.to_der();
        let key = SubjectPublicKeyInfoDer::from(key.map_err(|_| CertificateError::BadEncoding)?);
        verify_tls13_signature_with_raw_key(message, &key, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

fn fields(certificate: &CertificateDer<'_>) -> Result<TbsCertificate, CertificateError> {
    let parsed = Certificate::from_der(certificate).map_err(|_| CertificateError::BadEncoding)?;
    Ok(parsed.tbs_certificate)
}

fn check_dates(certificate: &TbsCertificate, now: UnixTime) -> Result<(), CertificateError> {
    let validity = certificate.validity;
    if now.as_secs() < validity.not_before.to_unix_duration().as_secs() {
        Err(CertificateError::NotValidYet)
    } else if now.as_secs() > validity.not_after.to_unix_duration().as_secs() {
        Err(CertificateError::Expired)
    } else {
        Ok(())
    }
}

/// Whether the certificate has no alternative names, and `host` as its common name. PostgreSQL's
/// manual makes such certificates, and libpq accepts them.
fn is_named_only(certificate: &TbsCertificate, host: &ServerName<'_>) -> bool {
    let mut extensions = certificate.extensions.iter().flatten();
    let mut subject = certificate.subject.0.iter().flat_map(|part| part.0.iter());
    let common_name = subject.find(|attribute| attribute.oid == COMMON_NAME);
    extensions.all(|extension| extension.extn_id != ID_CE_SUBJECT_ALT_NAME)
        && common_name.is_some_and(|name| {
            name.value
                .value()
                .eq_ignore_ascii_case(host.to_str().as_bytes())
        })
}
