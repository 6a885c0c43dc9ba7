//! A polled alert feed against MQTT positions, to a webhook.

use crate::harness::Folder;
use crate::mosquitto::Mosquitto;
use crate::printed;
use crate::program::wait_until;
use crate::server::{Server, ok, status};

const HEADING: &str = "From an alert feed to a webhook";

#[test]
#[ignore = "needs Mosquitto"]
fn each_van_is_reported_once_for_each_alert_that_it_drives_into() {
    let alerts: Vec<&str> = include_str!("../../samples/alerts.xml").split_inclusive("</alert>").collect();
    let issued = |count: usize| ok(alerts[..count].concat() + "</alerts>");
    let (feed, hook) = (Server::giving([issued(1)]), Server::giving([status(503), status(200)]));
    let (folder, broker) = (Folder::with(&[]), Mosquitto::started());
    let command = printed(HEADING, "sh")
        .replace("mqtt://hub.example.org/", &broker.url(""))
        .replace("https://alerts.example.org/", &feed.url(""))
        .replace("https://dispatch.example.org/", &hook.url(""))
        .replace("poll 1min", "poll 10ms");
    assert!(!command.contains("example.org"));
    let start = || folder.spawn(&format!("env FEED_KEY=key DISPATCH_TOKEN='Bearer token' {command}"));
    let drive = |van: u32, time: &str, (lat, lon): (f64, f64)| {
        let position = format!(r#"{{"van":{van},"time":"2026-11-03T{time}:00Z","lat":{lat},"lon":{lon}}}"#);
        broker.publish(&format!("vans/{van}/position"), position.as_bytes());
    };
    let (valley, by_the_weir, away) = ((52.12, 0.04), (52.165, 0.115), (52.3, 0.3));

    let mut live = start();
    wait_until("docjoin subscribes", || broker.logged("Sending SUBACK") > 0);
    [(1, "08:30", valley), (2, "09:10", away), (1, "09:20", valley), (1, "09:30", valley)]
        .into_iter()
        .for_each(|(van, time, place)| drive(van, time, place));
    hook.await_requests(2);
    feed.give([issued(2)]);
    live.says("is loaded anew");
    drive(2, "11:10", by_the_weir);
    hook.await_requests(3);
    live.signal("TERM").outcome();
    [(1, "11:20", valley), (2, "11:20", by_the_weir), (3, "11:30", valley)]
        .into_iter()
        .for_each(|(van, time, place)| drive(van, time, place));
    let _live = start();
    wait_until("the third van is reported", || hook.bodies().iter().any(|body| body.contains(r#""van":3"#)));

    let (mut seen, mut requests) = (std::collections::BTreeSet::new(), hook.requests());
    requests.retain(|request| seen.insert(request.header("idempotency-key").to_owned()));
    assert_eq!(
        requests.iter().map(|request| &request.body).collect::<Vec<_>>(),
        Vec::from_iter(printed(HEADING, "json").lines())
    );
    assert_eq!([feed.requests()[0].header("x-api-key"), requests[0].header("authorization")], ["key", "Bearer token"]);
}
