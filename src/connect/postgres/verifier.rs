//! Judges a server's certificate as libpq does.
//!
//! rustls follows the web's rules. Those refuse what PostgreSQL's manual has people make: a certificate that is its own
//! root, one of X.509 version 1, and one that has the host only as its common name.

use crate::error::Result;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, CertificateRevocationListDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use std::sync::Arc;
use x509_cert::der::oid::db::rfc4519::COMMON_NAME;
use x509_cert::der::{Decode, Encode};
use x509_cert::ext::pkix::{NameConstraints, SubjectAltName, name::GeneralName};
use x509_cert::{Certificate, Version};

/// What a server's certificate must lead to.
#[derive(Debug)]
pub struct Trust {
    chains: Arc<WebPkiServerVerifier>,
    /// The roots whose signature is enough: no revocation list or constraint on names goes with them.
    plain_roots: Vec<Certificate>,
    checks_name: bool,
}

#[derive(Debug)]
pub struct Verifier {
    /// With none, any certificate passes: the connection is encrypted, but to whoever answers.
    pub trust: Option<Trust>,
    pub algorithms: WebPkiSupportedAlgorithms,
}

fn bad_encoding(_: x509_cert::der::Error) -> Error {
    CertificateError::BadEncoding.into()
}

impl Trust {
    pub fn new(
        roots: &[CertificateDer<'static>],
        revoked: Vec<CertificateRevocationListDer<'static>>,
        checks_name: bool,
        provider: &Arc<CryptoProvider>,
    ) -> Result<Self> {
        let is_plain = |root: &Certificate| {
            revoked.is_empty() && matches!(root.tbs_certificate.get::<NameConstraints>(), Ok(None))
        };
        let plain_roots = roots.iter().flat_map(|root| Certificate::from_der(root)).filter(is_plain).collect();
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(roots.iter().cloned());
        let chains = WebPkiServerVerifier::builder_with_provider(store.into(), provider.clone()).with_crls(revoked);
        let chains = chains.enforce_revocation_expiration().build();
        let chains = chains.map_err(|error| format!("sslrootcert or sslcrl cannot be used: {error}"))?;
        Ok(Self { chains, plain_roots, checks_name })
    }

    /// For a certificate that is a root itself, or that has no extensions to check.
    fn check_directly(
        &self,
        certificate: &Certificate,
        algorithms: WebPkiSupportedAlgorithms,
        now: UnixTime,
    ) -> Result<(), Error> {
        let Certificate { tbs_certificate: fields, signature, .. } = certificate;
        let signed = fields.to_der().map_err(bad_encoding)?;
        let has_signed = |root: &Certificate| {
            let key = root.tbs_certificate.subject_public_key_info.subject_public_key.raw_bytes();
            root.tbs_certificate.subject == fields.issuer
                && algorithms
                    .all
                    .iter()
                    .any(|algorithm| algorithm.verify_signature(key, &signed, signature.raw_bytes()).is_ok())
        };
        let [start_s, end_s] =
            [fields.validity.not_before, fields.validity.not_after].map(|time| time.to_unix_duration().as_secs());
        if !self.plain_roots.iter().any(|root| root == certificate || has_signed(root)) {
            let why = "the server's certificate is of X.509 version 1, and no root has signed it directly, or a revocation list applies; issue one with a subjectAltName";
            return Err(Error::General(why.into()));
        }
        match now.as_secs() {
            now_s if now_s < start_s => Err(CertificateError::NotValidYet.into()),
            now_s if now_s > end_s => Err(CertificateError::Expired.into()),
            _ => Ok(()),
        }
    }
}

/// The common name counts only if no alternative name is of the host's kind. `*.` stands for one label.
fn has_common_name(certificate: &Certificate, host: &ServerName) -> bool {
    let is_of_kind = |name: &GeneralName| match host {
        ServerName::IpAddress(_) => matches!(name, GeneralName::IpAddress(_)),
        _ => matches!(name, GeneralName::DnsName(_)),
    };
    let (fields, host) = (&certificate.tbs_certificate, host.to_str());
    let counts =
        fields.get::<SubjectAltName>().is_ok_and(|names| !names.iter().flat_map(|names| &names.1.0).any(is_of_kind));
    let common = fields.subject.0.iter().flat_map(|part| part.0.iter()).find(|part| part.oid == COMMON_NAME);
    let wildcard = host.split_once('.').map(|(_, domain)| format!("*.{domain}"));
    let mut spellings = wildcard.as_deref().into_iter().chain([&*host]);
    counts
        && common.is_some_and(|common| spellings.any(|name| common.value.value().eq_ignore_ascii_case(name.as_bytes())))
}

fn is_about_name(error: &Error) -> bool {
    use CertificateError::{NotValidForName, NotValidForNameContext};
    matches!(error, Error::InvalidCertificate(NotValidForName | NotValidForNameContext { .. }))
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        der: &CertificateDer,
        intermediates: &[CertificateDer],
        host: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(trust) = &self.trust else { return Ok(ServerCertVerified::assertion()) };
        let certificate = Certificate::from_der(der).map_err(bad_encoding)?;
        // Each way checks the name last, so a fault in the name means that all else is sound.
        let checked = if certificate.tbs_certificate.version == Version::V1 {
            trust.check_directly(&certificate, self.algorithms, now).and(Err(CertificateError::NotValidForName.into()))
        } else if trust.plain_roots.contains(&certificate) {
            trust.check_directly(&certificate, self.algorithms, now)?;
            verify_server_name(&ParsedCertificate::try_from(der)?, host)
        } else {
            trust.chains.verify_server_cert(der, intermediates, host, ocsp, now).map(drop)
        };
        match checked {
            Err(error) if !is_about_name(&error) || (trust.checks_name && !has_common_name(&certificate, host)) => {
                Err(error)
            }
            _ => Ok(ServerCertVerified::assertion()),
        }
    }

    /// rustls reads only certificates of version 3 here. For the others, the schemes that TLS 1.3 has kept will do.
    fn verify_tls12_signature(
        &self,
        message: &[u8],
        der: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(message, der, signed, &self.algorithms)
            .or_else(|_| self.verify_tls13_signature(message, der, signed))
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        der: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key = Certificate::from_der(der)
            .and_then(|certificate| certificate.tbs_certificate.subject_public_key_info.to_der());
        crypto::verify_tls13_signature_with_raw_key(
            message,
            &key.map_err(bad_encoding)?.into(),
            signed,
            &self.algorithms,
        )
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
