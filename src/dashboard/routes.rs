//! Answers one HTTP request: the page's files, the job's state as JSON, or the metrics.

use super::address::Hosts;
use super::history::SPANS;
use super::state::JobState;
use super::token::Token;
use super::{metrics, now_us};
use foldhash::HashMap;
use hyper::header::{self, HeaderName, HeaderValue};
use hyper::{Method, Request, Response, StatusCode};
use std::time::{Duration, Instant};

const TEXT: &str = "text/plain; charset=utf-8";
const HTML: &str = "text/html; charset=utf-8";
const STYLE: &str = "text/css; charset=utf-8";
const SCRIPT: &str = "text/javascript; charset=utf-8";

macro_rules! file {
    ($name:literal, $kind:expr) => {
        ($name, $kind, include_str!(concat!("page/", $name)))
    };
}

/// These are the same for every job, so they need no token.
const FILES: &[(&str, &str, &str)] = &[
    file!("colours.css", STYLE),
    file!("style.css", STYLE),
    file!("icon.svg", "image/svg+xml"),
    file!("main.js", SCRIPT),
    file!("atlas.js", SCRIPT),
    file!("chart.js", SCRIPT),
    file!("dom.js", SCRIPT),
    file!("format.js", SCRIPT),
    file!("funnel.js", SCRIPT),
    file!("graph.js", SCRIPT),
    file!("map.js", SCRIPT),
    file!("overview.js", SCRIPT),
    file!("paint.js", SCRIPT),
    file!("pick.js", SCRIPT),
    file!("status.js", SCRIPT),
    file!("stored.js", SCRIPT),
    file!("tables.js", SCRIPT),
    file!("tones.js", SCRIPT),
    file!("trends.js", SCRIPT),
    file!("view.js", SCRIPT),
    file!("land.txt", TEXT),
];

/// Trusted types make the browser refuse to take any text for markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'self'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

const HEADERS: [(&str, &str); 6] = [
    ("content-security-policy", POLICY),
    ("x-content-type-options", "nosniff"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "no-referrer"),
    ("cache-control", "no-store"),
    ("allow", "GET, HEAD"),
];

/// A page that has not asked for this long is taken to be closed.
const PAGE_SILENCE: Duration = Duration::from_secs(5);
const MAX_PAGES: usize = 64;
/// However many ask, the state is written out no more often than this.
const STATE_AGE: Duration = Duration::from_millis(200);

/// Who is answered.
pub struct Access {
    pub hosts: Hosts,
    pub token: Token,
}

pub struct Site {
    access: Access,
    pub job: JobState,
    /// For each span, without and with the shapes: the last state written, when, and whether the job had ended.
    states: [[Option<(String, Instant, bool)>; 2]; SPANS.len()],
    /// The open pages that have yet to hear of the job's end, and when each last asked.
    pages: HashMap<u32, Instant>,
}

fn respond(status: StatusCode, kind: &'static str, body: impl Into<String>) -> Response<String> {
    let mut response = Response::new(body.into());
    *response.status_mut() = status;
    let headers = HEADERS.into_iter().chain([("content-type", kind)]);
    let headers = headers.map(|(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value)));
    response.headers_mut().extend(headers);
    response
}

/// A value in the request's query, still escaped.
fn parameter<'r, Body>(request: &'r Request<Body>, name: &str) -> Option<&'r str> {
    request.uri().query()?.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
}

impl Site {
    pub fn new(access: Access, job: JobState) -> Self {
        Self { access, job, states: Default::default(), pages: HashMap::default() }
    }

    pub fn has_pages_to_tell(&self) -> bool {
        self.pages.values().any(|asked| asked.elapsed() < PAGE_SILENCE)
    }

    pub fn answer<Body>(&mut self, request: &Request<Body>) -> Response<String> {
        let hosts: Vec<_> = request.headers().get_all(header::HOST).iter().collect();
        if !matches!(hosts[..], [host] if self.access.hosts.admit(host.as_bytes())) {
            let why = "This Host is not served. Use localhost, the server's IP address, or the name that it was told to listen on.\n";
            return respond(StatusCode::FORBIDDEN, TEXT, why);
        }
        if ![Method::GET, Method::HEAD].contains(request.method()) {
            return respond(StatusCode::METHOD_NOT_ALLOWED, TEXT, "The dashboard is read-only.\n");
        }
        let name = request.uri().path().strip_prefix('/').filter(|name| !name.is_empty()).unwrap_or("index.html");
        if let Some(&(_, kind, text)) = FILES.iter().find(|file| file.0 == name) {
            return respond(StatusCode::OK, kind, text);
        }
        let has_token = parameter(request, "token").is_some_and(|token| self.access.token.matches(token));
        let span = SPANS.iter().position(|span| name.strip_prefix("state/") == Some(span.name));
        match (name, span) {
            ("metrics", _) => match metrics::encode(&self.job, now_us()) {
                Ok(text) => respond(StatusCode::OK, metrics::CONTENT_TYPE, text),
                Err(error) => respond(StatusCode::INTERNAL_SERVER_ERROR, TEXT, error.to_string()),
            },
            ("index.html", _) if has_token => respond(StatusCode::OK, HTML, include_str!("page/index.html")),
            ("index.html", _) => respond(StatusCode::FORBIDDEN, HTML, include_str!("page/locked.html")),
            (_, Some(span)) if has_token => {
                self.note_page(parameter(request, "page"));
                let known_shapes = parameter(request, "shapes").and_then(|version| version.parse().ok());
                let with_shapes = known_shapes != Some(self.job.places.shapes_version);
                respond(StatusCode::OK, "application/json", self.state(span, with_shapes))
            }
            (_, Some(_)) => {
                respond(StatusCode::FORBIDDEN, TEXT, "Add the ?token=… of the address that the job printed.\n")
            }
            _ => respond(StatusCode::NOT_FOUND, TEXT, "The dashboard is at / and the metrics at /metrics.\n"),
        }
    }

    fn state(&mut self, span: usize, with_shapes: bool) -> String {
        let (has_ended, state) = (self.job.ending.is_some(), &mut self.states[span][usize::from(with_shapes)]);
        state.take_if(|state| state.1.elapsed() > STATE_AGE || state.2 != has_ended);
        let write = || (self.job.to_json(span, with_shapes).to_string(), Instant::now(), has_ended);
        state.get_or_insert_with(write).0.clone()
    }

    fn note_page(&mut self, page: Option<&str>) {
        let Some(page) = page.and_then(|page| page.parse().ok()) else { return };
        self.pages.retain(|&other, asked| other != page && asked.elapsed() < PAGE_SILENCE);
        if self.job.ending.is_none() && self.pages.len() < MAX_PAGES {
            self.pages.insert(page, Instant::now());
        }
    }
}
