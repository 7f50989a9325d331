//! Whose request this is, so that under overload the pool refuses the flood and serves everyone else.

use std::net::{IpAddr, SocketAddr};

use axum::extract::{MatchedPath, Request};
use axum::http::HeaderName;
use sluicegate::{Key, Priority};

use super::Config;

/// A longer name for a client is cut off here.
const MAX_NAME_CHARS: usize = 64;

/// The other end of a request's connection.
#[derive(Clone, Copy)]
pub(super) struct Peer(pub(super) IpAddr);

impl Config {
    /// The client and the route. So a client's own searches do not hold up its look-ups, nor do
    /// visitors hold up a librarian who shares their address.
    pub(super) fn key(&self, request: &Request) -> String {
        let client = self.client(request);
        let route = request.extensions().get().map_or("", MatchedPath::as_str);
        let token = if self.token.opens(request) {
            " with token"
        } else {
            ""
        };
        format!("{client} {route}{token}")
    }

    pub(super) fn client(&self, request: &Request) -> String {
        let header = self.client_header.as_ref();
        let named = header.and_then(|header| named_client(request, header));
        let peer = request.extensions().get().map(|&Peer(peer)| peer);
        let peer = || Some(Key::from(peer?).to_string());
        named.or_else(peer).unwrap_or_default()
    }

    pub(super) fn priority(&self, request: &Request) -> Priority {
        if self.token.opens(request) {
            Priority::High
        } else {
            Priority::Normal
        }
    }
}

/// The header's last value. The proxy has added that one, whereas a client can make up the others.
fn named_client(request: &Request, header: &HeaderName) -> Option<String> {
    let values = request.headers().get_all(header).iter().next_back()?;
    let values = String::from_utf8_lossy(values.as_bytes());
    let last = values.rsplit(',').next()?.trim();
    // As the standard `Forwarded` header writes it.
    let address = last.split(';').find_map(|pair| pair.strip_prefix("for="));
    let address = address.unwrap_or(last).trim_matches('"');
    let with_port = address.parse().map(|address: SocketAddr| address.ip());
    match with_port.or_else(|_| address.trim_matches(['[', ']']).parse()) {
        Ok(address) => Some(Key::from(address).to_string()),
        Err(_) => (!last.is_empty()).then(|| last.chars().take(MAX_NAME_CHARS).collect()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_client_cannot_choose_its_name_or_multiply_its_addresses() {
        let header = HeaderName::from_static("client");
        for (values, client) in [
            (
                &["made up", "also made up, 192.0.2.7"][..],
                Some("192.0.2.7"),
            ),
            (&["192.0.2.7:4711"], Some("192.0.2.7")),
            (&["::ffff:192.0.2.7"], Some("192.0.2.7")),
            (&["2001:db8:1:2:3:4:5:6"], Some("2001:db8:1:2::/64")),
            (
                &["proto=https;for=\"[2001:db8:1:2::9]:80\""],
                Some("2001:db8:1:2::/64"),
            ),
            (&["tenant 4"], Some("tenant 4")),
            (&[""], None),
            (&[], None),
        ] {
            let add = |request: axum::http::request::Builder, value: &&str| {
                request.header(&header, *value)
            };
            let request = values
                .iter()
                .fold(Request::builder(), add)
                .body(().into())
                .unwrap();
            assert_eq!(named_client(&request, &header).as_deref(), client);
        }
    }
}
