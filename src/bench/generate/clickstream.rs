//! A web server's requests, and the users who make them.

use super::world::{pick, rank};
use super::{Draft, Moment, Settings, StreamKind, USUAL_USERS};

const REQUESTS: [&str; 6] = [
    "GET /index.html HTTP/1.1",
    "GET /search.html HTTP/1.1",
    "GET /images/logo.png HTTP/1.1",
    "GET /styles/main.css HTTP/1.1",
    "GET /shop/basket.html HTTP/1.1",
    "POST /shop/order HTTP/1.1",
];
const AGENTS: [&str; 3] = [
    "Mozilla/5.0 (X11; Linux x86_64; rv:140.0) Gecko/20100101 Firefox/140.0",
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/138.0 Safari/537.36",
    "Mozilla/5.0 (iPhone; CPU iPhone OS 18_5 like Mac OS X) AppleWebKit/605.1.15 Mobile/15E148",
];
const UNUSUAL_STATUSES: [i32; 5] = [302, 304, 403, 404, 500];
const NAMES: [&str; 8] = ["ada", "bo", "chen", "dara", "emil", "farah", "goran", "hana"];
const CITIES: [&str; 6] = ["Cheongju", "Graz", "Lagos", "Lima", "Oslo", "Pune"];
const LEVELS: [&str; 3] = ["Silver", "Gold", "Platinum"];

pub static CLICKS: StreamKind = StreamKind {
    name: "clicks",
    help: "Web requests with a _time, a userid and a status",
    record: "Click",
    columns: &["ip", "userid", "_time", "request", "status", "bytes", "referrer", "agent"],
    rate_per_s: 10.0,
    duplicate_ratio: 0.0,
    match_ratio: 0.95,
    disorder_ms: 2_000,
    has: |_| true,
    fill: click,
};

pub static USERS: StreamKind = StreamKind {
    name: "users",
    help: "The table of those who click, by user_id",
    record: "User",
    columns: &["user_id", "username", "registered_at", "city", "level", "about"],
    rate_per_s: USUAL_USERS as f64 / 60.0,
    duplicate_ratio: 0.0,
    match_ratio: 1.0,
    disorder_ms: 2_000,
    has: |_| true,
    fill: user,
};

fn click(draft: &mut Draft, settings: &Settings, moment: Moment) {
    let Moment { time_ms, mut content, .. } = moment;
    // A stranger has a number past the last user's.
    let first = if content.f64() < settings.match_ratio { 0 } else { settings.users };
    let user = first + rank(&mut content, settings.users, settings.skew);
    draft.text("ip", &format!("10.{}.{}.{}", (user >> 16) as u8, (user >> 8) as u8, user as u8));
    draft.long("userid", user as i64);
    draft.long("_time", time_ms);
    draft.text("request", pick(&mut content, &REQUESTS));
    let unusual = UNUSUAL_STATUSES.get(content.u32(..25) as usize);
    draft.int("status", unusual.copied().unwrap_or(200));
    draft.int("bytes", content.i32(200..20_000));
    draft.text("referrer", &format!("-{}", ".".repeat(settings.padding_bytes)));
    draft.text("agent", AGENTS[(user % AGENTS.len() as u64) as usize]);
}

fn user(draft: &mut Draft, settings: &Settings, moment: Moment) {
    let Moment { original, time_ms, mut content, .. } = moment;
    draft.long("user_id", original as i64);
    draft.label("username", pick(&mut content, &NAMES), original);
    draft.time("registered_at", time_ms);
    draft.text("city", pick(&mut content, &CITIES));
    draft.text("level", pick(&mut content, &LEVELS));
    draft.phrase("about", &mut content, 3, settings.padding_bytes);
}
