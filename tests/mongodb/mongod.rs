//! A mongod of a test's own, on loopback.

use crate::program::wait_until;
use bson::{Bson, Document, doc};
use mongodb::sync::{Client, Collection, Database};
use std::fs::{self, File};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use tempfile::TempDir;

pub struct Mongod {
    pub folder: TempDir,
    pub port: u16,
    /// The program and its options.
    command: Vec<String>,
    process: Option<Child>,
    /// The test's own way in.
    pub client: Client,
    /// The servers behind a router.
    shards: Vec<Mongod>,
}

fn connect(port: u16, query: &str) -> Client {
    let address = format!("mongodb://127.0.0.1:{port}/?directConnection=true&journal=true&{query}");
    Client::with_uri_str(address.trim_end_matches('&')).unwrap()
}

/// Below the ports that systems give to outgoing connections, so that it is still free at a restart.
fn free_port() -> u16 {
    let mut ports = std::iter::repeat_with(|| fastrand::u16(20_000..32_000));
    ports.find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()).unwrap()
}

impl Mongod {
    pub fn standalone() -> Self {
        Self::with(&[], "")
    }

    pub fn replica_set() -> Self {
        Self::replica_set_with("rs0", &[])
    }

    pub fn replica_set_with(name: &str, options: &[&str]) -> Self {
        let server = Self::with(&[&["--replSet", name], options].concat(), "");
        let members = [doc! { "_id": 0, "host": server.host() }];
        server.admin(doc! { "replSetInitiate": { "_id": name, "members": members.to_vec() } });
        server.await_primary();
        server
    }

    /// The router of two shards, of which one is also the config server.
    pub fn sharded() -> Self {
        // A change is held back until every shard has written something later.
        let member = |name, role| Self::replica_set_with(name, &[role, "--setParameter", "periodicNoopIntervalSecs=1"]);
        let [config, shard] = [member("config", "--configsvr"), member("other", "--shardsvr")];
        let mut router = Self::start(&["mongos", "--configdb", &format!("config/{}", config.host())], "");
        router.admin(doc! { "transitionFromDedicatedConfigServer": 1 });
        router.admin(doc! { "addShard": format!("other/{}", shard.host()) });
        router.shards = vec![config, shard];
        router
    }

    /// `query` is what the test's own client needs to get in.
    pub fn with(options: &[&str], query: &str) -> Self {
        Self::start(&[&["mongod", "--dbpath", "data", "--wiredTigerCacheSizeGB", "0.25"], options].concat(), query)
    }

    fn start(command: &[&str], query: &str) -> Self {
        let (folder, port) = (tempfile::tempdir().unwrap(), free_port());
        fs::create_dir(folder.path().join("data")).unwrap();
        let command = command.iter().map(ToString::to_string).collect();
        let mut server =
            Self { folder, port, command, process: None, client: connect(port, query), shards: Vec::new() };
        server.launch();
        server
    }

    fn launch(&mut self) {
        let log = self.path("mongod.log");
        let output = File::create(&log).unwrap();
        let mut command = Command::new(&self.command[0]);
        command.current_dir(self.home()).args(&self.command[1..]).args(["--bind_ip", "127.0.0.1", "--nounixsocket"]);
        command.args(["--port", &self.port.to_string(), "--setParameter", "enableTestCommands=1"]);
        let spawned = command.stderr(output.try_clone().unwrap()).stdout(output).spawn();
        let process = self.process.insert(spawned.expect("mongod must be on PATH; see scripts/test-servers"));
        wait_until("mongod listens", || {
            let said = fs::read_to_string(&log).unwrap_or_default();
            assert!(process.try_wait().unwrap().is_none(), "mongod has ended:\n{said}");
            said.contains("Waiting for connections")
        });
    }

    fn await_primary(&self) {
        wait_until("there is a primary", || {
            let hello = self.client.database("admin").run_command(doc! { "hello": 1 }).run();
            hello.is_ok_and(|hello| hello.get_bool("isWritablePrimary").unwrap())
        });
    }

    /// As a crash would.
    pub fn kill(&mut self) {
        if let Some(mut process) = self.process.take() {
            process.kill().and_then(|()| process.wait()).unwrap();
        }
    }

    /// As its operator would.
    pub fn shut_down(&mut self) {
        let command = doc! { "shutdown": 1, "force": true, "timeoutSecs": 0 };
        self.client.database("admin").run_command(command).run().expect_err("a server that stops does not reply");
        self.process.take().unwrap().wait().unwrap();
    }

    pub fn start_again(&mut self) {
        self.launch();
        self.await_primary();
    }

    pub fn host(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub fn address(&self, collection: &str) -> String {
        format!("mongodb://{}/shop.{collection}", self.host())
    }

    pub fn home(&self) -> &Path {
        self.folder.path()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.home().join(name)
    }

    pub fn database(&self) -> Database {
        self.client.database("shop")
    }

    pub fn collection(&self, name: &str) -> Collection<Document> {
        self.database().collection(name)
    }

    pub fn admin(&self, command: Document) -> Document {
        self.client.database("admin").run_command(command).run().unwrap()
    }

    pub fn command(&self, command: Document) -> Document {
        self.database().run_command(command).run().unwrap()
    }

    pub fn insert(&self, collection: &str, documents: impl IntoIterator<Item = Document>) {
        self.collection(collection).insert_many(documents).run().unwrap();
    }

    pub fn update(&self, collection: &str, id: i32, update: Document) {
        self.collection(collection).update_one(doc! { "_id": id }, update).run().unwrap();
    }

    pub fn index(&self, collection: &str, key: &str) {
        self.command(doc! { "createIndexes": collection, "indexes": [{ "key": { key: 1 }, "name": key }] });
    }

    /// In `_id` order.
    pub fn contents(&self, collection: &str) -> Vec<Document> {
        self.collection(collection).find(doc! {}).sort(doc! { "_id": 1 }).run().unwrap().map(Result::unwrap).collect()
    }

    pub fn count(&self, collection: &str) -> u64 {
        self.collection(collection).count_documents(doc! {}).run().unwrap()
    }

    /// Returns the file's path from the server's folder. A view's name ends in `view`.
    pub fn dump(&self, collection: &str) -> String {
        let mut command = Command::new("mongodump");
        command.args(["--quiet", "--host", &self.host(), "--db", "shop", "--collection", collection]);
        command.args(collection.ends_with("view").then_some("--viewsAsCollections"));
        assert!(command.current_dir(self.home()).status().unwrap().success());
        format!("dump/shop/{collection}.bson")
    }

    /// Makes docjoin's next `commands` fail as `how` says. Returns how often any has failed so far.
    pub fn fail(&self, mode: impl Into<Bson>, commands: &[&str], mut how: Document) -> i64 {
        how.extend(doc! { "failCommands": commands, "appName": "docjoin" });
        let reply = self.admin(doc! { "configureFailPoint": "failCommand", "mode": mode.into(), "data": how });
        reply.get_i64("count").or(reply.get_i32("count").map(i64::from)).unwrap()
    }

    /// Returns how often any command has been made to fail.
    pub fn stop_failing(&self) -> i64 {
        self.fail("off", &[], doc! {})
    }

    /// Starts recording commands.
    pub fn profile(&self) {
        self.command(doc! { "profile": 2 });
    }

    /// docjoin's recorded queries of a collection, other than its sample.
    pub fn lookups(&self, collection: &str) -> Vec<Document> {
        let filter = doc! { "appName": "docjoin", "command.find": collection, "command.limit": { "$exists": false } };
        self.collection("system.profile").find(filter).run().unwrap().map(Result::unwrap).collect()
    }
}

impl Drop for Mongod {
    fn drop(&mut self) {
        self.kill();
    }
}
