//! A port on loopback that leads to a test's server, and can be cut or led to another.

use std::io::{self, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

#[derive(Default)]
struct Route {
    /// With none, every connection is dropped.
    server: Option<String>,
    connections: Vec<TcpStream>,
}

pub struct Relay {
    pub address: String,
    route: Arc<Mutex<Route>>,
}

fn copy(from: &TcpStream, to: &TcpStream) {
    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
    to.set_nodelay(true).unwrap();
    thread::spawn(move || (io::copy(&mut from, &mut to), to.shutdown(Shutdown::Both)));
}

/// Answers a CONNECT of MQTT 5 as a broker of 3.1.1 must, and returns whether it was one.
fn refuse_mqtt_5(mut client: &TcpStream) -> bool {
    let mut start = [0; 9];
    client.peek(&mut start).is_ok() && start.ends_with(b"MQTT\x05") && client.write_all(b"\x20\x02\0\x01").is_ok()
}

impl Relay {
    /// With `is_old`, an MQTT broker behind it seems to have only version 3.1.1.
    pub fn new(server: &str, is_old: bool) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Self { address: listener.local_addr().unwrap().to_string(), route: Arc::default() };
        let route = relay.route.clone();
        relay.lead_to(Some(server));
        thread::spawn(move || {
            for client in listener.incoming().flatten().filter(|client| !(is_old && refuse_mqtt_5(client))) {
                let mut route = route.lock().unwrap();
                if let Some(Ok(server)) = route.server.as_ref().map(TcpStream::connect) {
                    copy(&client, &server);
                    copy(&server, &client);
                    route.connections.extend([client, server]);
                }
            }
        });
        relay
    }

    /// Cuts the connections so far.
    pub fn lead_to(&self, server: Option<&str>) {
        let mut route = self.route.lock().unwrap();
        route.server = server.map(String::from);
        route.connections.drain(..).for_each(|connection| drop(connection.shutdown(Shutdown::Both)));
    }
}
