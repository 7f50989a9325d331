//! Reading a `postgres://` URL and the `PG…` variables, as libpq does.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;

/// Connection parameters, under libpq's names.
pub(super) type Parameters = BTreeMap<String, String>;

/// Each of these stands in for a parameter that the URL lacks.
const VARIABLES: [(&str, &str); 15] = [
    ("PGHOST", "host"),
    ("PGHOSTADDR", "hostaddr"),
    ("PGPORT", "port"),
    ("PGDATABASE", "dbname"),
    ("PGUSER", "user"),
    ("PGPASSWORD", "password"),
    ("PGOPTIONS", "options"),
    ("PGAPPNAME", "application_name"),
    ("PGSSLMODE", "sslmode"),
    ("PGSSLROOTCERT", "sslrootcert"),
    ("PGSSLNEGOTIATION", "sslnegotiation"),
    ("PGCHANNELBINDING", "channel_binding"),
    ("PGCONNECT_TIMEOUT", "connect_timeout"),
    ("PGTARGETSESSIONATTRS", "target_session_attrs"),
    ("PGLOADBALANCEHOSTS", "load_balance_hosts"),
];

/// To ignore one of these would be to connect elsewhere, or less safely, than was asked. Each is
/// listed with the values that ask for nothing.
const UNSUPPORTED: [(&str, &[&str]); 12] = [
    ("PGSERVICE", &[]),
    ("PGPASSFILE", &[]),
    ("PGSSLCERT", &[]),
    ("PGSSLKEY", &[]),
    ("PGSSLCRL", &[]),
    ("PGSSLCRLDIR", &[]),
    ("PGREQUIREAUTH", &[]),
    ("PGREQUIREPEER", &[]),
    ("PGREQUIRESSL", &["0"]),
    ("PGSSLCERTMODE", &["disable", "allow"]),
    ("PGGSSENCMODE", &["disable", "prefer"]),
    ("PGSSLMINPROTOCOLVERSION", &["TLSv1", "TLSv1.1", "TLSv1.2"]),
];

/// `host` and `port` are lists with commas. No error quotes the URL, which may hold a password.
pub(super) fn parameters(
    url: &str,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Parameters, String> {
    let variable = |name| variable(name).filter(|value| !value.is_empty());
    for (name, harmless) in UNSUPPORTED {
        if variable(name).is_some_and(|value| !harmless.contains(&&*value)) {
            return Err(format!(
                "libraryd does not support {name}: unset it, and put the settings in the URL"
            ));
        }
    }
    let mut parameters = in_url(url)?;
    for (name, parameter) in VARIABLES {
        if let Some(value) = variable(name) {
            parameters.entry(parameter.into()).or_insert(value);
        }
    }
    Ok(parameters)
}

fn in_url(url: &str) -> Result<Parameters, String> {
    let (_, rest) = url.split_once("://").unwrap_or_default();
    let (account, rest) = rest.split_once('@').unwrap_or(("", rest));
    // The rest of such a password would be taken for the host, which is logged.
    if rest.contains('@') || account.contains("password=") {
        return Err("an @ that does not come just before the host must be written %40".into());
    }
    let (user, password) = account.split_once(':').unwrap_or((account, ""));
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (addresses, dbname) = rest.split_once('/').unwrap_or((rest, ""));
    let (hosts, ports): (Vec<_>, Vec<_>) = addresses.split(',').map(host_and_port).unzip();
    let hosts = hosts.join(",");
    let ports = ports.join(",");

    let mut pairs = vec![
        ("user", user),
        ("password", password),
        ("host", &hosts),
        (
            "port",
            if ports.contains(|c| c != ',') {
                &ports
            } else {
                ""
            },
        ),
        ("dbname", dbname),
    ];
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        pairs.push(
            pair.split_once('=')
                .ok_or("each parameter after the ? needs an =")?,
        );
    }
    let given = pairs.into_iter().filter(|(_, value)| !value.is_empty());
    given
        .map(
            |(name, value)| match percent_decode_str(value).decode_utf8() {
                Ok(value) => Ok((name.into(), value.into())),
                Err(_) => Err("must be percent-encoded UTF-8".into()),
            },
        )
        .collect()
}

fn host_and_port(address: &str) -> (&str, &str) {
    let (host, port) = match address.rsplit_once(':') {
        Some((host, port)) if !port.ends_with(']') => (host, port),
        _ => (address, ""),
    };
    (host.trim_matches(['[', ']']), port)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(url: &str, variables: &[(&str, &str)]) -> Result<String, String> {
        let variable = |name: &str| Some(variables.iter().find(|(n, _)| *n == name)?.1.into());
        let pairs = parameters(url, variable)?.into_iter();
        Ok(Vec::from_iter(pairs.map(|(name, value)| format!("{name}={value}"))).join(" "))
    }

    #[test]
    fn no_part_of_a_password_is_taken_for_the_host() {
        for url in [
            "postgres://me:x@hunter2@db/library",
            "postgres://db/library?password=x@hunter2",
        ] {
            assert!(read(url, &[]).unwrap_err().contains("%40"), "{url}");
        }
        assert_eq!(
            read("postgres://me:x%40?/y@db/library", &[]).unwrap(),
            "dbname=library host=db password=x@?/y user=me"
        );
    }

    #[test]
    fn variables_fill_only_what_the_url_lacks() {
        let variables = [("PGSSLMODE", "require"), ("PGPORT", "6"), ("PGUSER", "u")];
        assert_eq!(
            read("postgres://a,[::1]/?sslmode=disable", &variables).unwrap(),
            "host=a,::1 port=6 sslmode=disable user=u"
        );
        assert_eq!(
            read("postgres://me@a,[::1]:7", &variables).unwrap(),
            "host=a,::1 port=,7 sslmode=require user=me"
        );
    }

    #[test]
    fn a_variable_that_cannot_be_honoured_is_refused_by_name() {
        let said = read("postgres://a", &[("PGGSSENCMODE", "require")]).unwrap_err();
        assert!(said.contains("PGGSSENCMODE"), "{said}");
        assert!(read("postgres://a", &[("PGGSSENCMODE", "disable")]).is_ok());
    }
}
