//! TLS to PostgreSQL, with the URLs that hosted databases hand out.

use std::process::Command;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use crate::support::{Server, TestDatabase, complaint, libraryd};

fn authority(name: &str) -> CertifiedIssuer<'static, KeyPair> {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, name);
    CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
}

#[test]
#[ignore = "needs PostgreSQL's initdb and pg_ctl"]
fn postgres_certificates_are_checked_as_far_as_sslmode_says() {
    let db = TestDatabase::postgres();
    let cluster = db.cluster();
    let url = |password: &str, host: &str, query: &str| {
        format!(
            "postgres://test:{password}@{host}:{}/postgres?{query}",
            cluster.port
        )
    };
    let refusal = |url: String| {
        let said = complaint(&mut libraryd(&url, &[]));
        assert!(!said.contains("hunter"), "{said}");
        said
    };
    assert!(
        refusal(url("hunter2", "localhost", "sslmode=require")).contains("does not support TLS")
    );

    let trusted = authority("trusted");
    let key = KeyPair::generate().unwrap();
    let certificate = CertificateParams::new(["localhost".into()])
        .unwrap()
        .signed_by(&key, &trusted)
        .unwrap();
    cluster.write("server.crt", &certificate.pem());
    cluster.write("server.key", &key.serialize_pem());
    let right = format!(
        "sslrootcert={}",
        cluster.write("right.pem", &trusted.pem()).display()
    );
    let wrong = format!(
        "sslrootcert={}",
        cluster
            .write("wrong.pem", &authority("other").pem())
            .display()
    );
    db.sql().run("ALTER USER test PASSWORD 'hunter2'");
    cluster.write(
        "pg_hba.conf",
        "hostssl all all 127.0.0.1/32 scram-sha-256\n",
    );
    cluster.configure("ssl = on");
    cluster.stop();
    cluster.start();

    for (host, query) in [
        ("127.0.0.1", String::new()),
        (
            "127.0.0.1",
            "sslmode=require&channel_binding=require".into(),
        ),
        ("127.0.0.1", format!("sslmode=verify-ca&{right}")),
        (
            "localhost",
            format!("{right}&connect_timeout=5&sslmode=verify-full"),
        ),
    ] {
        let api = Server::spawn(&mut libraryd(&url("hunter2", host, &query), &[]));
        assert_eq!(api.available(api.add_book(1)), 1);
        assert!(!api.log().contains("hunter2"));
    }
    for (host, query, reason) in [
        (
            "127.0.0.1",
            format!("sslmode=verify-full&{right}"),
            "not valid for name",
        ),
        (
            "localhost",
            format!("sslmode=verify-full&{wrong}"),
            "UnknownIssuer",
        ),
        (
            "localhost",
            format!("sslmode=require&{wrong}"),
            "UnknownIssuer",
        ),
        ("localhost", "sslmode=verify-full".into(), "certificate"),
        (
            "localhost",
            format!("sslmode=verify-ca&{right}.missing"),
            "cannot read sslrootcert",
        ),
        (
            "localhost",
            "sslmode=disable".into(),
            "no pg_hba.conf entry",
        ),
    ] {
        let said = refusal(url("hunter2", host, &query));
        assert!(said.contains(reason), "{query}: {said}");
    }
    assert!(refusal(url("hunter3", "localhost", "")).contains("password authentication failed"));
}

/// Restarts the server with TLS, and with this one rule for who may connect.
fn serve_tls(db: &TestDatabase, certificate: &str, key: &str, rule: &str) {
    let cluster = db.cluster();
    cluster.write("server.crt", certificate);
    cluster.write("server.key", key);
    cluster.write("pg_hba.conf", &rule.replace("…", "all all 127.0.0.1/32"));
    cluster.configure("ssl = on");
    cluster.stop();
    cluster.start();
}

#[test]
#[ignore = "needs PostgreSQL's initdb and pg_ctl"]
fn postgres_variables_are_honoured_or_refused_by_name() {
    let db = TestDatabase::postgres();
    let with = |variables: &[(&str, &str)]| {
        let mut command = libraryd(&db.url(), &[]);
        command.envs(variables.iter().copied());
        command
    };
    assert!(complaint(&mut with(&[("PGSSLMODE", "require")])).contains("does not support TLS"));
    assert!(complaint(&mut with(&[("PGSSLCERT", "me.crt")])).contains("PGSSLCERT"));

    db.sql().run("ALTER USER test PASSWORD 'it''s \\ me'");
    let own = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    serve_tls(
        &db,
        &own.cert.pem(),
        &own.signing_key.serialize_pem(),
        "hostssl … scram-sha-256",
    );
    let password = ("PGPASSWORD", "it's \\ me");
    let mode = ("PGSSLMODE", "verify-full");
    assert!(complaint(&mut with(&[password, mode])).contains("sslrootcert"));
    let root = db.cluster().write("root.crt", &own.cert.pem());
    let root = ("PGSSLROOTCERT", root.to_str().unwrap());
    Server::spawn(&mut with(&[password, mode, root])).add_member();
}

#[test]
#[ignore = "needs PostgreSQL's initdb and pg_ctl, and openssl"]
fn postgres_takes_the_certificates_that_its_manual_makes() {
    let db = TestDatabase::postgres();
    let folder = tempfile::tempdir().unwrap();
    let openssl = |args: &str| {
        let mut command = Command::new("openssl");
        let output = command
            .args(args.split(' '))
            .current_dir(&folder)
            .output()
            .unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    let key = openssl("genrsa 2048");
    std::fs::write(folder.path().join("key"), &key).unwrap();
    let self_signed = openssl("req -new -x509 -key key -subj /CN=localhost");
    openssl("req -new -x509 -key key -subj /CN=authority -out root");
    openssl("req -new -key key -subj /CN=localhost -out request");
    let signed = openssl("x509 -req -in request -CA root -CAkey key -set_serial 2 -text");
    let url = |host, query: &str| db.url().replace("127.0.0.1", host) + "?" + query;
    let connects = |url: String| Server::spawn(&mut libraryd(&url, &[])).add_member();
    let refusal = |url: String| complaint(&mut libraryd(&url, &[]));

    serve_tls(&db, &self_signed, &key, "hostssl … trust");
    let own = db.cluster().write("own.crt", &self_signed);
    let verified = format!("sslmode=verify-full&sslrootcert={}", own.display());
    connects(url("localhost", &verified));
    assert!(refusal(url("127.0.0.1", &verified)).contains("subjectAltName"));

    serve_tls(&db, &signed, &key, "hostssl … trust");
    connects(url("localhost", "sslmode=require"));
    assert!(refusal(url("localhost", &verified)).contains("sslrootcert"));
    let root = format!(
        "sslmode=verify-full&sslrootcert={}",
        folder.path().join("root").display()
    );
    // From release 3.2, OpenSSL makes this one of version 3.
    if signed.contains("Version: 1") {
        assert!(refusal(url("localhost", &root)).contains("version 3 certificate"));
    } else {
        connects(url("localhost", &root));
    }

    serve_tls(&db, &signed, &key, "hostnossl … trust");
    connects(url("localhost", "sslmode=prefer"));
    assert!(refusal(url("localhost", "sslmode=require")).contains("pg_hba.conf"));
}
