//! TLS to PostgreSQL, with the URLs that hosted databases hand out.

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

    let (trusted, key) = (authority("trusted"), KeyPair::generate().unwrap());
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
        ("localhost", "sslmode=disable".into(), "no encryption"),
    ] {
        let said = refusal(url("hunter2", host, &query));
        assert!(said.contains(reason), "{query}: {said}");
    }
    assert!(refusal(url("hunter3", "localhost", "")).contains("password authentication failed"));
}
