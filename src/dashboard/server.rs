//! The server's thread: accepts connections, limits their number and time, and empties the inbox on a timer.

use super::inbox::SharedInbox;
use super::now_us;
use super::routes::{Access, Site};
use super::state::JobState;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use std::cell::RefCell;
use std::collections::VecDeque;
use std::convert::Infallible;
use std::rc::Rc;
use std::time::{Duration, Instant};
use std::{io, thread};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{JoinHandle, LocalSet, spawn_local};
use tokio::time::{sleep, timeout};

/// One more closes the oldest, so stuck clients can neither use up the job's files nor lock others out.
const MAX_CONNECTIONS: usize = 64;
/// A connection is for one request, and has this long for it.
const CONNECTION_TIME: Duration = Duration::from_secs(20);
const MAX_HEAD_BYTES: usize = 32 << 10;
const COLLECT_EVERY: Duration = Duration::from_millis(50);
/// How long an ended job waits for its open pages to ask once more.
const SHUTDOWN_WAIT: Duration = Duration::from_secs(3);
/// Documents nest deeply, and are walked by recursion.
const STACK_BYTES: usize = 16 << 20;

/// The thread ends soon after the inbox is closed.
pub fn start(
    listener: std::net::TcpListener,
    access: Access,
    job: JobState,
    inbox: SharedInbox,
) -> io::Result<thread::JoinHandle<()>> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    listener.set_nonblocking(true)?;
    let listener = runtime.block_on(async { TcpListener::from_std(listener) })?;
    thread::Builder::new().name("dashboard".into()).stack_size(STACK_BYTES).spawn(move || {
        let site = Rc::new(RefCell::new(Site::new(access, job)));
        LocalSet::new().block_on(&runtime, async {
            spawn_local(accept(listener, site.clone()));
            collect(&inbox, &site).await;
        });
    })
}

async fn collect(inbox: &SharedInbox, site: &RefCell<Site>) {
    loop {
        let news = inbox.take();
        let is_closed = news.is_closed;
        if site.borrow().job.ending.is_none() {
            site.borrow_mut().job.update(news, now_us());
        }
        if is_closed {
            break;
        }
        let _ = timeout(COLLECT_EVERY, inbox.closed()).await;
    }
    let ended = Instant::now();
    let mut is_awaited = site.borrow().has_pages_to_tell();
    while is_awaited && ended.elapsed() < SHUTDOWN_WAIT {
        // The sleep after the last response gives it time to be sent.
        is_awaited = site.borrow().has_pages_to_tell();
        sleep(2 * COLLECT_EVERY).await;
    }
}

async fn accept(listener: TcpListener, site: Rc<RefCell<Site>>) {
    let mut open: VecDeque<JoinHandle<()>> = VecDeque::new();
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // An error such as having too many open files, which passes.
            sleep(COLLECT_EVERY).await;
            continue;
        };
        open.retain(|connection| !connection.is_finished());
        if open.len() == MAX_CONNECTIONS {
            open.pop_front().inspect(|oldest| oldest.abort());
        }
        open.push_back(spawn_local(converse(stream, site.clone())));
        // In a rush of connections, each gets its turn before it can become the oldest.
        tokio::task::yield_now().await;
    }
}

async fn converse(stream: TcpStream, site: Rc<RefCell<Site>>) {
    let service = service_fn(|request| std::future::ready(Ok::<_, Infallible>(site.borrow_mut().answer(&request))));
    let mut http = http1::Builder::new();
    http.keep_alive(false).half_close(true).max_buf_size(MAX_HEAD_BYTES);
    // A client's failure does not concern the job.
    let _ = timeout(CONNECTION_TIME, http.serve_connection(TokioIo::new(stream), service)).await;
}
