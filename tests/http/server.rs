//! An HTTP server that answers as a test tells it to, and keeps the requests.

use crate::program::wait_until;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};
use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Instant;

#[derive(Debug, Clone)]
pub struct Request {
    pub method: String,
    pub target: String,
    headers: BTreeMap<String, String>,
    pub body: String,
    pub came: Instant,
}

impl Request {
    /// Empty if it has none.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    fn read(stream: &mut impl BufRead) -> Option<Self> {
        let mut lines = stream.lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let first = lines.next()?;
        let header = |line: String| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()));
        let headers: BTreeMap<_, _> = lines.filter_map(header).collect();
        let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
        stream.read_exact(&mut body).ok()?;
        let (mut words, body) = (first.split(' ').map(String::from), String::from_utf8_lossy(&body).into());
        Some(Self { method: words.next()?, target: words.next()?, headers, body, came: Instant::now() })
    }
}

#[derive(Clone)]
pub enum Reply {
    Whole(u16, String, Vec<u8>),
    /// These bytes, and then the connection is closed.
    Broken(&'static str),
    Never,
}

pub fn ok(body: impl AsRef<[u8]>) -> Reply {
    Reply::Whole(200, String::new(), body.as_ref().into())
}

pub fn status(code: u16) -> Reply {
    Reply::Whole(code, String::new(), Vec::new())
}

impl Reply {
    pub fn with(mut self, name: &str, value: &str) -> Self {
        if let Self::Whole(_, headers, _) = &mut self {
            *headers += &format!("{name}: {value}\r\n");
        }
        self
    }
}

type Answerer = Box<dyn FnMut(&Request) -> Reply + Send>;

/// The requests so far, and how to answer the next.
type Shared = Arc<Mutex<(Vec<Request>, Answerer)>>;

pub struct Server {
    origin: String,
    shared: Shared,
}

fn serve(stream: impl Read + Write, shared: &Shared) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    while let Some(request) = Request::read(&mut stream) {
        let mut locked = shared.lock().unwrap();
        let reply = locked.1(&request);
        locked.0.push(request);
        drop(locked);
        match reply {
            Reply::Whole(code, headers, body) => {
                let head = format!("HTTP/1.1 {code} X\r\nContent-Length: {}\r\n{headers}\r\n", body.len());
                stream.get_mut().write_all(&[head.as_bytes(), &body].concat())?;
            }
            Reply::Broken(bytes) => return stream.get_mut().write_all(bytes.as_bytes()),
            Reply::Never => {}
        }
    }
    Ok(())
}

/// Gives each reply once, and the last for ever.
fn in_turn(replies: impl IntoIterator<Item = Reply>) -> impl FnMut(&Request) -> Reply + Send + 'static {
    let mut replies = Vec::from_iter(replies);
    move |_| if replies.len() > 1 { replies.remove(0) } else { replies[0].clone() }
}

impl Server {
    pub fn new(answer: impl FnMut(&Request) -> Reply + Send + 'static) -> Self {
        Self::start(Box::new(answer), None)
    }

    pub fn giving(replies: impl IntoIterator<Item = Reply>) -> Self {
        Self::new(in_turn(replies))
    }

    /// As `localhost`, with the folder's `named.crt` and `named.key`.
    pub fn secure(folder: &Path, answer: impl FnMut(&Request) -> Reply + Send + 'static) -> Self {
        let chain = vec![CertificateDer::from_pem_file(folder.join("named.crt")).unwrap()];
        let key = PrivateKeyDer::from_pem_file(folder.join("named.key")).unwrap();
        let builder = rustls::ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
        let builder = builder.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        Self::start(Box::new(answer), Some(Arc::new(builder.with_single_cert(chain, key).unwrap())))
    }

    fn start(answer: Answerer, tls: Option<Arc<rustls::ServerConfig>>) -> Self {
        let (listener, shared) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(Mutex::new((vec![], answer))));
        let host = if tls.is_some() { "https://localhost" } else { "http://127.0.0.1" };
        let server =
            Self { origin: format!("{host}:{}", listener.local_addr().unwrap().port()), shared: shared.clone() };
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (shared, tls) =
                    (shared.clone(), tls.clone().map(|tls| rustls::ServerConnection::new(tls).unwrap()));
                std::thread::spawn(move || match tls {
                    Some(tls) => serve(rustls::StreamOwned::new(tls, stream), &shared),
                    None => serve(stream, &shared),
                });
            }
        });
        server
    }

    pub fn url(&self, path: &str) -> String {
        format!("{}/{path}", self.origin)
    }

    /// From now on.
    pub fn give(&self, replies: impl IntoIterator<Item = Reply>) {
        self.shared.lock().unwrap().1 = Box::new(in_turn(replies));
    }

    pub fn requests(&self) -> Vec<Request> {
        self.shared.lock().unwrap().0.clone()
    }

    pub fn take_requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.shared.lock().unwrap().0)
    }

    pub fn bodies(&self) -> Vec<String> {
        self.requests().into_iter().map(|request| request.body).collect()
    }

    /// Waits until it has had this many requests.
    pub fn await_requests(&self, count: usize) {
        wait_until("the requests come", || self.shared.lock().unwrap().0.len() >= count);
    }

    pub fn await_more(&self, count: usize) {
        self.await_requests(self.requests().len() + count);
    }
}
