//! libpq's settings, against a server with TLS. Where docjoin should do as libpq does, psql is asked too.

use crate::harness::{Folder, Outcome};
use crate::store::{PASSWORD, Server, as_owner};
use std::fs;

const JOB: &str = "CREATE STREAM s WITH (source = 's.ndjson'); CREATE TABLE t AS SELECT v FROM s";
/// `secure` gets in only with TLS, `plain` only without, and `holder` by its certificate.
const ACCESS: &str = "hostssl all secure 127.0.0.1/32 scram-sha-256
    hostnossl all plain 127.0.0.1/32 scram-sha-256
    hostssl all holder 127.0.0.1/32 cert
    host all tester 127.0.0.1/32 password
    local all tester scram-sha-256";

struct Site {
    /// The client's working folder and its home, which has the certificates.
    folder: Folder,
    home: std::path::PathBuf,
    port: u16,
    server: Server,
}

impl Site {
    /// Its server has no TLS yet.
    fn new() -> Self {
        let server = Server::postgres();
        let Server::Postgres { home, port } = &server else { unreachable!() };
        let users =
            ["secure", "plain", "holder"].map(|user| format!("CREATE USER {user} SUPERUSER PASSWORD '{PASSWORD}';"));
        server.store(&[]).rows(&users.concat());
        let folder = Folder::with(&[("job.sql", JOB), ("s.ndjson", "{\"v\":1}")]);
        let (script, path) = (include_str!("certificates"), folder.path(""));
        let made = as_owner(home, &format!("echo '{ACCESS}' > data/pg_hba.conf; {script}"));
        assert!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));
        folder
            .run(&format!("cd '{}'; cp -R *.crt *.crl holder.key lists '{}'", home.path().display(), path.display()))
            .gives(0, "");
        Self { folder, home: home.path().into(), port: *port, server }
    }

    /// Starts the server again, with this certificate.
    fn present(&self, name: &str) {
        let Server::Postgres { home, port } = &self.server else { unreachable!() };
        let files = format!("-c ssl_cert_file=../{name}.crt -c ssl_key_file=../{name}.key -c ssl_ca_file=../root.crt");
        let options = format!("-p {port} -h 127.0.0.1 -k $PWD -F -c log_connections=on -l {files}");
        assert!(as_owner(home, &format!("pg_ctl -D data -l log -w -o \"{options}\" restart")).status.success());
    }

    /// `case` is any variables, then the URL without its scheme.
    fn run(&self, program: &str, case: &str) -> Outcome {
        let (variables, url) = case.trim().rsplit_once(' ').unwrap_or(("", case.trim()));
        let usual =
            format!("PATH=\"$PATH\" HOME=\"$PWD\" PGPORT={} PGDATABASE=postgres PGPASSWORD={PASSWORD}", self.port);
        let outcome = self.folder.run(&format!("env -i {usual} {variables} {program} 'postgres://{url}'"));
        assert!(!outcome.stderr.contains(PASSWORD), "{}", outcome.stderr);
        outcome
    }

    /// How the server says that the last client got in, or else what that client said.
    fn result(&self, outcome: Outcome) -> Result<&'static str, String> {
        let log = fs::read_to_string(self.home.join("log")).unwrap();
        match log.lines().rfind(|line| line.contains("connection authorized")).unwrap() {
            _ if outcome.status != 0 => Err(outcome.stderr),
            line if line.contains("TLSv1.3") => Ok("TLS"),
            line if line.contains("TLSv1.2") => Ok("TLS 1.2"),
            _ => Ok("plain"),
        }
    }

    /// Each line is a case, `=>`, and how it gets in or else words of the error. After `=>!`, psql may differ.
    #[track_caller]
    fn check(&self, cases: &str) {
        for (case, expected) in cases.lines().map(|line| line.split_once(" =>").unwrap()) {
            let result = self.result(self.run("docjoin run job.sql --tracks 1 --warehouse", case));
            let (words, is_success) =
                (expected[1..].trim(), ["TLS", "TLS 1.2", "plain"].contains(&expected[1..].trim()));
            let fits = result.as_ref().map_or_else(|said| !is_success && said.contains(words), |way| *way == words);
            assert!(fits, "{case} gives {result:?}");
            if !expected.starts_with('!') {
                assert_eq!(self.result(self.run("psql -Xw -c ''", case)).ok(), result.ok(), "psql, {case}");
            }
        }
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn each_sslmode_does_what_libpq_does() {
    let site = Site::new();
    site.check(
        "tester@localhost => plain
        PGSSLMODE=require tester@localhost => server does not support TLS
        PGREQUIRESSL=1 tester@localhost => server does not support TLS
        PGSSLMODE=require tester@localhost?sslmode=allow => plain",
    );
    site.present("named");
    site.check(
        "tester@localhost => TLS
        plain@localhost => plain
        PGSSLMODE=disable secure@localhost => no encryption
        tester@localhost?sslmode=allow => plain
        secure@localhost?sslmode=allow => TLS
        plain@localhost?sslmode=require => no pg_hba.conf entry
        tester@localhost?sslmode=require&ssl_max_protocol_version=TLSv1.2 => TLS 1.2
        tester@localhost?sslmode=require&sslrootcert=other.crt => invalid peer certificate
        tester@localhost?sslmode=verify-ca => no root certificate
        PGSSLROOTCERT=root.crt tester@127.0.0.1?sslmode=verify-ca => TLS
        PGSSLROOTCERT=root.crt tester@127.0.0.1?sslmode=verify-full => not valid for name
        PGSSLROOTCERT=root.crt PGSSLMODE=verify-full tester@localhost => TLS
        PGSSLROOTCERT=root.crt PGSSLMODE=verify-full PGHOSTADDR=127.0.0.1 tester@localhost => TLS
        SSL_CERT_FILE=root.crt tester@localhost?sslrootcert=system =>! TLS
        SSL_CERT_FILE=root.crt tester@127.0.0.1?sslrootcert=system =>! not valid for name
        SSL_CERT_FILE=other.crt tester@localhost?sslrootcert=system =>! invalid peer certificate
        tester@localhost?sslrootcert=system&sslmode=require =>! needs sslmode=verify-full
        tester@localhost?sslmode=require&sslrootcert=misspelt.crt =>! sslrootcert misspelt.crt
        PGCHANNELBINDING=require secure@localhost => TLS
        plain@localhost?channel_binding=require => did not use channel binding
        tester@localhost?channel_binding=require => did not use channel binding
        PGGSSENCMODE=require tester@localhost => does not support PGGSSENCMODE=require",
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn certificates_are_judged_as_libpq_does() {
    let site = Site::new();
    site.present("named");
    site.check(
        "holder@localhost?sslmode=require => valid client certificate
        PGSSLCERT=holder.crt PGSSLKEY=holder.key holder@localhost => TLS
        tester@localhost?sslmode=require&sslcrl=revoked.crl =>! no root certificate",
    );
    let install = "mkdir .postgresql; cp root.crt .postgresql; for end in crt key; do cp holder.$end .postgresql/postgresql.$end; done";
    site.folder.run(&format!("{install}; chmod 644 holder.key")).gives(0, "");
    site.check(
        "holder@localhost?sslmode=verify-full => TLS
        holder@localhost?sslmode=require&sslkey=holder.key => chmod 600
        holder@localhost?sslmode=require&sslcertmode=disable =>! valid client certificate
        tester@localhost?sslmode=require&sslcrl=empty.crl => TLS
        PGSSLCRL=revoked.crl tester@localhost?sslmode=require => Revoked
        tester@localhost?sslmode=require&sslcrldir=lists => Revoked",
    );
    site.present("bare");
    site.check(
        "tester@localhost?sslmode=verify-full => TLS
        tester@localhost?sslmode=verify-full&ssl_max_protocol_version=TLSv1.2 => TLS 1.2
        tester@127.0.0.1?sslmode=verify-full => certificate
        tester@localhost?sslmode=verify-ca&sslrootcert=other.crt => certificate",
    );
    site.present("selfish");
    site.check(
        "tester@localhost?sslmode=require => invalid peer certificate
        tester@localhost?sslmode=verify-full&sslrootcert=selfish.crt => TLS
        tester@127.0.0.1?sslmode=verify-full&sslrootcert=selfish.crt => not valid for name",
    );
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_environment_and_the_password_file_fill_in_the_url() {
    let site = Site::new();
    site.present("named");
    let (home, port) = (site.home.display(), site.port);
    let lines = format!("localhost:1:*:*:wrong\nlocalhost:{port}:postgres:secure:{PASSWORD}\n*:*:*:*:wrong\n");
    fs::write(site.folder.path("shared"), lines).unwrap();
    site.folder.run("chmod 644 shared; install -m 600 shared .pgpass").gives(0, "");
    site.check(&format!(
        "PGHOST=localhost PGUSER=secure / => TLS
        PGDATABASE=absent tester@localhost => \"absent\" does not exist
        PGHOST={home} PGSSLMODE=verify-full tester@ => plain
        PGHOST={home}/nothing,localhost tester@ => TLS
        PGPASSWORD= secure@localhost => TLS
        PGPASSWORD= tester@localhost => password authentication failed
        PGPASSWORD= PGPASSFILE=shared secure@localhost => chmod 600
        PGPASSWORD=wrong secure:{PASSWORD}@localhost => TLS"
    ));
}
