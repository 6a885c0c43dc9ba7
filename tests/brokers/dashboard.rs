//! What `--serve` shows of a broker.

use crate::await_saying;
use crate::client::Served;
use crate::mosquitto::Mosquitto;
use crate::program::Live;

fn serve(live: Live) -> Served<Live> {
    await_saying(&live, "?token=");
    Served::at(&live.said(), live)
}

fn readings() -> [String; 2] {
    [r#"{"t":100}"#.into(), r#"{"t":200}"#.into()]
}

#[track_caller]
fn assert_has_the_readings(served: &Served<Live>) {
    let state = served.state_when(|state| state["steps"][0]["rows"] == 2);
    let (input, now_s) = (&state["inputs"][0], state["now_ms"].as_f64().unwrap() / 1000.0);
    assert!(input["kind"] == "broker" && input["silent_s"].is_number(), "{input}");
    assert_eq!((now_s - input["lag_s"].as_f64().unwrap()).round(), 200.0);
}

#[test]
#[ignore = "needs Mosquitto"]
fn an_mqtt_topic_has_its_counts_lag_and_connection() {
    let mut broker = Mosquitto::started();
    let served = serve(broker.subscribe(1, &format!("filter {} --time t --serve 0", broker.url("t"))));
    broker.publish_each("t", &readings());
    assert_has_the_readings(&served);
    served.assert_shows_an_absence("input", |is_up| if is_up { broker.start() } else { broker.stop() });
}

#[cfg(feature = "kafka")]
#[test]
#[ignore = "needs the mock cluster"]
fn a_kafka_topic_has_its_counts_lag_and_connection() {
    let cluster = crate::kafka::Cluster::new();
    cluster.produce(0, &readings());
    let served = serve(cluster.start("filter @t --follow --time t --serve 0"));
    assert_has_the_readings(&served);
    served.assert_shows_an_absence("input", |is_up| {
        if is_up { cluster.mock.broker_up(1) } else { cluster.mock.broker_down(1) }.unwrap()
    });
}
