//! Authentication and TLS.

use crate::lookups::{BY_ID, names, stock};
use crate::mongod::Mongod;
use crate::program::{keyed, run, write_lines};
use bson::doc;
use std::fs;
use std::path::Path;
use std::process::Command;

#[test]
#[ignore = "needs mongod"]
fn a_password_lets_docjoin_in_and_is_never_shown() {
    let mut server = Mongod::with(&["--auth"], "");
    server.admin(doc! { "createUser": "root", "pwd": "hunter2", "roles": ["root"] });
    server.client = mongodb::sync::Client::with_uri_str(format!("mongodb://root:hunter2@{}", server.host())).unwrap();
    stock(&server, 3);
    server.command(doc! { "createUser": "reader", "pwd": "hunter2@/:", "roles": ["read"] });
    let finding = doc! { "resource": { "db": "shop", "collection": "t" }, "actions": ["find"] };
    server.command(doc! { "createRole": "finding", "privileges": [finding], "roles": [] });
    server.command(doc! { "createUser": "finder", "pwd": "hunter2", "roles": ["finding"] });
    write_lines(server.path("s.json"), keyed([1]));
    let (host, home) = (server.host(), server.home().to_owned());
    let at = |user: &str, rest: &str| format!("mongodb://{user}@{host}/shop.{rest}");
    let docjoin = |job: String| {
        let ended = run(&home, &job);
        let saved = ["stats.json", "rejects.json"].map(|name| fs::read_to_string(home.join(name)).unwrap_or_default());
        assert!(!format!("{ended:?} {saved:?}").contains("hunter"), "{job}: {ended:?} {saved:?}");
        ended
    };
    let enrich = |address: String| docjoin(format!("enrich s.json {address} {BY_ID} --stats stats.json"));
    let reader = "reader:hunter2%40%2F%3A";

    for address in [at(reader, "t"), at("finder:hunter2", "t"), at("root:hunter2", "t?authSource=admin")] {
        assert_eq!(enrich(address.clone()).rows(), names([1]));
        assert_eq!(docjoin(format!("filter {address} --select name")).rows(), names(0..3));
    }
    enrich(at("reader:hunter3", "t")).assert_failed("authentication failed");
    enrich(server.address("t")).assert_failed("requires authentication");
    enrich(at("finder:hunter2", "other")).assert_failed(&host);
    for wrong in
        [at("reader:hunter2@/:", "t"), at("reader:hunter%zz", "t"), at(reader, "t?tls=hunter2"), at(reader, "")]
    {
        enrich(wrong).assert_failed(&host);
    }
    docjoin(format!("filter s.json -o {}", at(reader, "out"))).assert_failed("not authorized");
    let explained = docjoin(format!("enrich s.json {} {BY_ID} --explain -o {}", at(reader, "t"), at(reader, "out")));
    assert!(explained.rows().concat().contains(&server.address("t")));
    assert!(docjoin(format!("filter {} --select $file", at(reader, "t"))).rows()[0].contains(&server.address("t")));
    docjoin(format!("filter {} --time name --rejects rejects.json", at(reader, "t"))).rows();
    docjoin(format!("bench semi-stream --master 50 --stream 5 --runs 1 --mongodb mongodb://root:hunter2@{host}"))
        .rows();
    server.kill();
    enrich(at(reader, "t?serverSelectionTimeoutMS=200")).assert_failed(&host);
}

/// Makes `NAME.crt`, an authority, and `NAME.pem`, a key and certificate for 127.0.0.1 that it has signed.
fn certify(folder: &Path, name: &str) {
    let key = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2";
    let leaf = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    for arguments in [
        format!("{key} -subj /CN={name} -keyout {name}.key -out {name}.crt"),
        format!("{key} -subj /CN=server -CA {name}.crt -CAkey {name}.key {leaf} -keyout leaf.key -out leaf.crt"),
    ] {
        let output = Command::new("openssl").current_dir(folder).args(arguments.split(' ')).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    }
    let parts = ["leaf.key", "leaf.crt"].map(|part| fs::read_to_string(folder.join(part)).unwrap());
    fs::write(folder.join(format!("{name}.pem")), parts.concat()).unwrap();
}

#[test]
#[ignore = "needs mongod"]
fn tls_checks_the_servers_certificate() {
    let folder = tempfile::tempdir().unwrap();
    ["ours", "theirs"].into_iter().for_each(|name| certify(folder.path(), name));
    let [pem, ours, theirs] =
        ["ours.pem", "ours.crt", "theirs.crt"].map(|name| folder.path().join(name).display().to_string());
    let options = ["--tlsMode", "requireTLS", "--tlsCertificateKeyFile", &pem, "--tlsCAFile", &ours];
    let trusting = |authority: &str| format!("tls=true&tlsCAFile={authority}&tlsCertificateKeyFile={pem}");
    let server = Mongod::with(&options, &trusting(&ours));
    stock(&server, 3);
    write_lines(server.path("s.json"), keyed([1]));
    let enrich = |query: &str| run(server.home(), &format!("enrich s.json {}?{query} {BY_ID}", server.address("t")));
    assert_eq!(enrich(&trusting(&ours)).rows(), names([1]));
    enrich(&trusting(&theirs)).assert_failed("certificate");
    enrich("tls=false&serverSelectionTimeoutMS=500").assert_failed(&server.host());
}
