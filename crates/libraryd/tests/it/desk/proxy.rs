//! The network between the browser and the server, which can lose requests and answers.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;
use std::time::Instant;

pub(super) struct Proxy {
    pub(super) address: SocketAddr,
    state: Arc<Mutex<State>>,
}

pub(super) struct State {
    pub(super) server: SocketAddr,
    /// While this is set, no request reaches the API. The page itself can still be loaded.
    pub(super) dead: bool,
    /// While this is set, changes reach the server, but their answers do not come back.
    pub(super) losing: bool,
    /// Each change that has reached the server.
    pub(super) changes: Vec<Change>,
}

pub(super) struct Change {
    pub(super) key: String,
    pub(super) status: u16,
    pub(super) sent: Instant,
    pub(super) answered: Instant,
}

impl Proxy {
    pub(super) fn to(server: SocketAddr) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = State {
            server,
            dead: false,
            losing: false,
            changes: Vec::new(),
        };
        let address = listener.local_addr().unwrap();
        let state = Arc::new(Mutex::new(state));
        let shared = Arc::clone(&state);
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let state = Arc::clone(&shared);
                thread::spawn(move || relay(&client, &state));
            }
        });
        Self { address, state }
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

/// Passes on one request and its answer, and closes the connection.
fn relay(mut client: &TcpStream, state: &Mutex<State>) -> Option<()> {
    let mut reader = BufReader::new(client);
    let lines = (&mut reader).lines().map_while(Result::ok);
    let mut head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
    let header = |name: &str| {
        let mut fields = head.iter().filter_map(|line| line.split_once(": "));
        Some(
            fields
                .find(|(field, _)| field.eq_ignore_ascii_case(name))?
                .1
                .to_owned(),
        )
    };
    let mut body = vec![0; header("content-length").map_or(0, |len| len.parse().unwrap())];
    reader.read_exact(&mut body).ok()?;
    let is_change = !head.first()?.starts_with("GET");
    let key = header("idempotency-key");
    if state.lock().unwrap().dead && head[0].contains(" /api/") {
        return None;
    }
    head.retain(|line| !line.starts_with("Connection:"));

    let sent = Instant::now();
    let address = state.lock().unwrap().server;
    let mut server = TcpStream::connect(address).ok()?;
    let head = head.join("\r\n") + "\r\nConnection: close\r\n\r\n";
    server.write_all(&[head.as_bytes(), &body].concat()).ok()?;
    let mut answer = Vec::new();
    server.read_to_end(&mut answer).ok()?;
    if is_change {
        let status = str::from_utf8(answer.get(9..12)?).ok()?.parse().ok()?;
        let key = key.unwrap_or_default();
        let answered = Instant::now();
        let mut state = state.lock().unwrap();
        state.changes.push(Change {
            key,
            status,
            sent,
            answered,
        });
        if state.losing {
            // Not before the head: the browser might then repeat the request by itself.
            answer.pop();
        }
    }
    client.write_all(&answer).ok()
}
