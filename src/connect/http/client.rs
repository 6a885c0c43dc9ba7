//! Sends requests to one address, and keeps its secrets from messages and from other servers.

use super::retry::Failure;
use crate::connect::{Cancellation, HeaderEnv, url};
use crate::error::{Error, Result, bail};
use base64::Engine;
use percent_encoding::percent_decode_str;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue, LOCATION};
use reqwest::{Method, Response, StatusCode, Url, redirect};
use std::time::Duration;
use tokio::runtime::Runtime;

const MAX_REDIRECTS: usize = 10;
/// The bounds on how long a server may be silent within a request. Between them, that is the job's patience.
const SILENCE: [Duration; 2] = [Duration::from_secs(10), Duration::from_secs(300)];
/// Nothing watches a connection between requests, so it is not used again once its server may have closed it.
const IDLE: Duration = Duration::from_secs(1);

pub struct Client {
    /// The address, as it may be shown.
    pub name: String,
    url: Url,
    /// The user's headers and login, which only the address's own server is sent.
    secrets: HeaderMap,
    client: reqwest::Client,
    /// `None` only while it is dropped.
    runtime: Option<Runtime>,
    pub cancellation: Cancellation,
}

fn parse(address: &str, name: &str) -> Result<Url, String> {
    let advice = "inside a user or a password, and after one, write @ / ? # as %40 %2F %3F %23";
    let url = Url::parse(address).map_err(|why| format!("the address cannot be used: {why}; {advice}"))?;
    // What is shown must be what is used, or a part of a password could be taken for a host.
    if !Url::parse(name).is_ok_and(|shown| shown.origin() == url.origin()) {
        bail!("the address is unclear; {advice}");
    }
    Ok(url)
}

/// Moves the address's login to a header, and adds the environment's. No variable is named, since what was given as
/// its name may be the secret itself.
fn take_secrets(url: &mut Url, headers: &[HeaderEnv]) -> Result<HeaderMap, String> {
    let mut secrets = HeaderMap::new();
    let mut add = |name: &str, value: &[u8]| {
        let unfit = || format!("the header {name} cannot be sent; its value must be one line of text");
        let mut value = HeaderValue::from_bytes(value.trim_ascii()).map_err(|_| unfit())?;
        value.set_sensitive(true);
        HeaderName::try_from(name).map(|name| _ = secrets.append(name, value)).map_err(|_| unfit())
    };
    for HeaderEnv { name, variable } in headers {
        let Some(value) = std::env::var_os(variable).filter(|value| !value.is_empty()) else {
            bail!("the variable for the header {name} is empty or not in the environment; export it first");
        };
        add(name, value.as_encoded_bytes())?;
    }
    let has_own = headers.iter().any(|header| AUTHORIZATION == *header.name);
    if !has_own && (!url.username().is_empty() || url.password().is_some()) {
        let login = format!("{}:{}", url.username(), url.password().unwrap_or_default());
        let login = base64::engine::general_purpose::STANDARD.encode(Vec::from_iter(percent_decode_str(&login)));
        add(AUTHORIZATION.as_str(), format!("Basic {login}").as_bytes())?;
    }
    _ = (url.set_username(""), url.set_password(None));
    Ok(secrets)
}

fn tls() -> Result<rustls::ClientConfig, String> {
    let mut roots = rustls::RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    let builder = rustls::ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let builder = builder.with_safe_default_protocol_versions().map_err(|error| error.to_string())?;
    Ok(builder.with_root_certificates(roots).with_no_client_auth())
}

fn build(url: &Url, patience: Duration) -> Result<reqwest::Client, String> {
    let builder = reqwest::Client::builder()
        .tls_backend_preconfigured(tls()?)
        .user_agent(concat!("docjoin/", env!("CARGO_PKG_VERSION")))
        // The library would pass on any header that it does not know for a secret.
        .redirect(redirect::Policy::none())
        .connect_timeout(SILENCE[0])
        .read_timeout(patience.clamp(SILENCE[0], SILENCE[1]))
        .pool_idle_timeout(IDLE);
    // A proxy's loopback is another machine's.
    let is_local = matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
    if is_local { builder.no_proxy() } else { builder }.build().map_err(|error| error.to_string())
}

impl Client {
    pub fn new(address: &str, headers: &[HeaderEnv], patience: Duration, cancellation: Cancellation) -> Result<Self> {
        let name = url::redacted(address);
        let fail = |why: String| Error::new(why).about(&name);
        let mut url = parse(address, &name).map_err(fail)?;
        let (secrets, client) = (take_secrets(&mut url, headers).map_err(fail)?, build(&url, patience).map_err(fail)?);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = Some(runtime.map_err(|error| fail(error.to_string()))?);
        Ok(Self { name, url, secrets, client, runtime, cancellation })
    }

    /// Does `work` on this thread, unless the run gives up first.
    pub fn wait_for<T>(&self, work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
        self.runtime.as_ref().ok_or_else(Error::interrupted)?.block_on(self.cancellation.unless_cancelled(work))
    }

    /// Whether it is the address's own server, perhaps now with TLS.
    fn is_trusted(&self, other: &Url) -> bool {
        let is_upgrade = other.scheme() == "https" && other.port().is_none() && self.url.port().is_none();
        other.origin() == self.url.origin() || (is_upgrade && other.host() == self.url.host())
    }

    /// Posts `body`, or with none, gets. It follows the redirects that keep the method.
    pub async fn send(&self, headers: &HeaderMap, body: Option<&[u8]>) -> Result<Response, Failure> {
        let (mut url, mut is_trusted) = (self.url.clone(), true);
        // Lets the connections that are kept notice that their server has closed them.
        tokio::task::yield_now().await;
        for _ in 0..=MAX_REDIRECTS {
            let method = if body.is_some() { Method::POST } else { Method::GET };
            let mut request = self.client.request(method, url.clone()).headers(headers.clone());
            if is_trusted {
                request = request.headers(self.secrets.clone());
            }
            let response = body.into_iter().fold(request, |request, body| request.body(body.to_vec())).send().await?;
            let is_followed = match response.status() {
                StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT => true,
                StatusCode::MOVED_PERMANENTLY | StatusCode::FOUND | StatusCode::SEE_OTHER => body.is_none(),
                _ => false,
            };
            let Some(location) = response.headers().get(LOCATION).filter(|_| is_followed) else { return Ok(response) };
            url = match url.join(&String::from_utf8_lossy(location.as_bytes())) {
                Ok(next) if next.scheme() == "https" || next.scheme() == url.scheme() => next,
                Ok(next) if next.scheme() == "http" => return Err(Failure::lasting("it redirects from https to http")),
                _ => return Err(Failure::lasting("it redirects to something that is no HTTP address")),
            };
            // Another server must not choose what the secrets are used for, either.
            is_trusted &= self.is_trusted(&url);
        }
        Err(Failure::lasting(format!("it redirects more than {MAX_REDIRECTS} times")))
    }
}

impl Drop for Client {
    /// The lookup of a name cannot be cancelled, and is not waited for.
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(|runtime| runtime.shutdown_timeout(Duration::from_millis(100)));
    }
}
