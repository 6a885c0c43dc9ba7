//! Sets up rustls from libpq's `ssl…` settings and the files in `~/.postgresql`.

use super::passfile::check_private;
use super::settings::Settings;
use super::verifier::{Trust, Verifier};
use crate::error::{Result, bail};
use rustls::ClientConfig;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::{CertificateRevocationListDer, PrivateKeyDer, pem::PemObject};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::version::{TLS12, TLS13};
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// As `sslrootcert`, it stands for the operating system's roots.
const SYSTEM: &str = "system";

/// `sslmode`, or what it defaults to.
pub fn mode(settings: &Settings) -> Result<&str> {
    // A public authority will certify anybody, so under its roots only the name says who the server is.
    match (settings.get("sslmode"), settings.get("sslrootcert") == Some(SYSTEM)) {
        (None | Some("verify-full"), true) => Ok("verify-full"),
        (Some(mode), true) => bail!("sslrootcert=system needs sslmode=verify-full, not {mode}"),
        (Some(mode), false) => Ok(mode),
        (None, false) => Ok(if settings.get("requiressl") == Some("1") { "require" } else { "prefer" }),
    }
}

/// The file that a setting names, or else the usual one if that exists.
fn file(settings: &Settings, name: &str, usual: &str) -> Option<PathBuf> {
    let usual = || Some(std::env::home_dir()?.join(".postgresql").join(usual)).filter(|path| path.exists());
    settings.get(name).map(PathBuf::from).or_else(usual)
}

fn read_pem<T: PemObject>(name: &str, path: &Path) -> Result<Vec<T>> {
    match T::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<T>, _>>) {
        Ok(items) if items.is_empty() => bail!("{name} {} has nothing of that kind in PEM form", path.display()),
        Ok(items) => Ok(items),
        Err(error) => bail!("{name} {}: {error}", path.display()),
    }
}

fn revocation_lists(settings: &Settings) -> Result<Vec<CertificateRevocationListDer<'static>>> {
    let mut paths = Vec::from_iter(file(settings, "sslcrl", "root.crl"));
    if let Some(folder) = settings.get("sslcrldir") {
        // `openssl rehash` names them so.
        let found = Vec::from_iter(
            glob::glob(&format!("{}/*.r[0-9]*", glob::Pattern::escape(folder))).into_iter().flatten().flatten(),
        );
        if found.is_empty() {
            bail!("sslcrldir {folder} has no revocation list; run openssl rehash on it");
        }
        paths.extend(found);
    }
    Ok(paths.iter().map(|path| read_pem("sslcrl", path)).collect::<Result<Vec<_>>>()?.concat())
}

/// `None` if there is no root, and the mode needs none.
fn trust(settings: &Settings, provider: &Arc<CryptoProvider>) -> Result<Option<Trust>> {
    let (roots, mode) = (file(settings, "sslrootcert", "root.crt"), mode(settings)?);
    let roots = match roots {
        Some(path) if path == Path::new(SYSTEM) => rustls_native_certs::load_native_certs().certs,
        Some(path) => read_pem("sslrootcert", &path)?,
        None if mode.starts_with("verify") || settings.get("sslcrl").or(settings.get("sslcrldir")).is_some() => bail!(
            "there is no root certificate to check the server by; give sslrootcert a file or system, or put the file at ~/.postgresql/root.crt"
        ),
        None => return Ok(None),
    };
    Trust::new(&roots, revocation_lists(settings)?, mode == "verify-full", provider).map(Some)
}

/// The client's own certificate, if it has one.
fn identity(settings: &Settings, provider: &CryptoProvider) -> Result<Option<CertifiedKey>> {
    let chain = file(settings, "sslcert", "postgresql.crt").filter(|_| settings.get("sslcertmode") != Some("disable"));
    let Some(chain) = chain.map(|path| read_pem("sslcert", &path)).transpose()? else { return Ok(None) };
    let Some(path) = file(settings, "sslkey", "postgresql.key") else {
        bail!("the client's certificate has no key; give sslkey, or put it at ~/.postgresql/postgresql.key")
    };
    check_private(&path)?;
    let unusable =
        |why: String| format!("sslkey {} is not a key in PEM form with no passphrase: {why}", path.display());
    let key = PrivateKeyDer::from_pem_file(&path).map_err(|error| unusable(error.to_string()))?;
    let key = provider.key_provider.load_private_key(key).map_err(|error| unusable(error.to_string()))?;
    Ok(Some(CertifiedKey::new(chain, key)))
}

/// With `is_used` false no file is read, as in libpq. The driver needs a configuration even then.
pub fn configure(settings: &Settings, is_used: bool) -> Result<ClientConfig> {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let (trust, identity) =
        if is_used { (trust(settings, &provider)?, identity(settings, &provider)?) } else { (None, None) };
    let verifier = Verifier { trust, algorithms: provider.signature_verification_algorithms };
    let versions = match ["ssl_min_protocol_version", "ssl_max_protocol_version"].map(|name| settings.get(name)) {
        [Some("TLSv1.3"), Some("TLSv1.2")] => bail!("ssl_min_protocol_version is above ssl_max_protocol_version"),
        [Some("TLSv1.3"), _] => &[&TLS13][..],
        [_, Some("TLSv1.2")] => &[&TLS12],
        _ => &[&TLS13, &TLS12],
    };
    let builder = ClientConfig::builder_with_provider(provider).with_protocol_versions(versions);
    let builder =
        builder.map_err(|error| error.to_string())?.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
    let mut config = match identity {
        Some(identity) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity))),
        None => builder.with_no_client_auth(),
    };
    (config.enable_sni, config.alpn_protocols) = (settings.get("sslsni") != Some("0"), vec![b"postgresql".into()]);
    Ok(config)
}
