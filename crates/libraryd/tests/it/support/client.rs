//! An HTTP client that can also misbehave: a connection a request, and every byte in view.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};

use serde_json::{Value, json};

use super::{PATIENCE, TOKEN};

#[derive(Clone, Copy)]
pub(crate) struct Client(pub(crate) SocketAddr);

impl Client {
    /// A request that carries the token.
    pub(crate) fn request(self, method: &str, target: &str) -> Request {
        let request = Request {
            client: self,
            line: format!("{method} {target}"),
            headers: Vec::new(),
            body: String::new(),
        };
        request
            .header("host", "test")
            .header("connection", "close")
            .header("authorization", &format!("Bearer {TOKEN}"))
    }

    #[track_caller]
    pub(crate) fn get(self, target: &str) -> Reply {
        self.request("GET", target).send()
    }

    #[track_caller]
    pub(crate) fn post(self, target: &str, body: Value) -> Reply {
        self.request("POST", target).json(body).send()
    }

    #[track_caller]
    pub(crate) fn patch(self, target: &str, body: Value) -> Reply {
        self.request("PATCH", target).json(body).send()
    }

    #[track_caller]
    pub(crate) fn add_book(self, copies: u32) -> i64 {
        self.post("/api/books", json!({"title": "A Book", "copies": copies}))
            .id()
    }

    #[track_caller]
    pub(crate) fn add_member(self) -> i64 {
        self.enrol("A Member").send().id()
    }

    pub(crate) fn enrol(self, name: &str) -> Request {
        self.request("POST", "/api/members")
            .json(json!({"name": name}))
    }

    pub(crate) fn borrow(self, book: i64, member: i64) -> Request {
        self.request("POST", "/api/loans")
            .json(json!({"bookId": book, "memberId": member}))
    }

    /// `action` is `return`, `renew`, `lost` or `reopen`.
    pub(crate) fn act(self, action: &str, loan: i64) -> Request {
        self.request("POST", &format!("/api/loans/{loan}/{action}"))
    }

    #[track_caller]
    pub(crate) fn available(self, book: i64) -> Value {
        self.get(&format!("/api/books/{book}")).expect(200)["available"].take()
    }

    /// One field of each item on a page, as an array.
    #[track_caller]
    pub(crate) fn column(self, target: &str, field: &str) -> Value {
        self.get(target).expect(200)["items"]
            .as_array()
            .unwrap()
            .iter()
            .map(|item| item[field].clone())
            .collect()
    }

    /// What `/ops` says of the readers (0) or the writers (1).
    #[track_caller]
    pub(crate) fn pool_state(self, pool: usize) -> Value {
        self.get("/ops/api/pools").expect(200)["pools"][pool]["state"].take()
    }

    /// Connects and writes, if the server lets it.
    pub(crate) fn write(self, bytes: &str) -> Option<TcpStream> {
        let mut stream = TcpStream::connect(self.0).ok()?;
        stream.set_read_timeout(Some(PATIENCE)).unwrap();
        stream.write_all(bytes.as_bytes()).ok()?;
        Some(stream)
    }
}

#[derive(Clone)]
pub(crate) struct Request {
    pub(crate) client: Client,
    line: String,
    headers: Vec<(&'static str, String)>,
    body: String,
}

impl Request {
    pub(crate) fn without(mut self, name: &str) -> Self {
        self.headers.retain(|header| header.0 != name);
        self
    }

    pub(crate) fn header(self, name: &'static str, value: &str) -> Self {
        let mut request = self.without(name);
        request.headers.push((name, value.into()));
        request
    }

    pub(crate) fn key(self, key: &str) -> Self {
        self.header("idempotency-key", key)
    }

    pub(crate) fn id(self, id: &str) -> Self {
        self.header("x-request-id", id)
    }

    pub(crate) fn json(self, body: impl ToString) -> Self {
        let body = body.to_string();
        let request = self
            .header("content-type", "application/json")
            .header("content-length", &body.len().to_string());
        Self { body, ..request }
    }

    pub(crate) fn text(&self) -> String {
        let headers: String = self
            .headers
            .iter()
            .map(|(name, value)| format!("{name}: {value}\r\n"))
            .collect();
        format!("{} HTTP/1.1\r\n{headers}\r\n{}", self.line, self.body)
    }

    /// Sends, and leaves the answer for [`Reply::read`].
    #[track_caller]
    pub(crate) fn begin(&self) -> TcpStream {
        self.client.write(&self.text()).expect("the server accepts")
    }

    pub(crate) fn try_send(&self) -> Option<Reply> {
        Reply::read(self.client.write(&self.text())?)
    }

    #[track_caller]
    pub(crate) fn send(&self) -> Reply {
        self.try_send().expect("the server answers")
    }
}

#[derive(Debug)]
pub(crate) struct Reply {
    pub(crate) status: u16,
    head: String,
    pub(crate) body: String,
}

impl Reply {
    /// `None` if the connection ends without a whole answer.
    pub(crate) fn read(mut stream: TcpStream) -> Option<Self> {
        let mut bytes = Vec::new();
        // A reset after a whole answer takes nothing from it.
        let _ = stream.read_to_end(&mut bytes);
        let text = String::from_utf8_lossy(&bytes);
        let (head, body) = text.split_once("\r\n\r\n")?;
        let reply = Self {
            status: head[9..12].parse().unwrap(),
            head: head.into(),
            body: body.into(),
        };
        let length = reply
            .header("content-length")
            .map_or(0, |length| length.parse().unwrap());
        (reply.body.len() >= length).then_some(reply)
    }

    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.head
            .lines()
            .find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }

    pub(crate) fn replayed(&self) -> bool {
        self.header("idempotent-replayed") == Some("true")
    }

    #[track_caller]
    pub(crate) fn expect(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{self:?}");
        serde_json::from_str(&self.body).unwrap_or_else(|error| panic!("{error} in {self:?}"))
    }

    /// The id of what was created.
    #[track_caller]
    pub(crate) fn id(&self) -> i64 {
        self.expect(201)["id"].as_i64().unwrap()
    }

    /// The status of a success, or the code of a well-formed error.
    #[track_caller]
    pub(crate) fn outcome(&self) -> String {
        if self.status < 400 {
            return self.status.to_string();
        }
        let problem = self.expect(self.status);
        assert_eq!(
            self.header("content-type"),
            Some("application/problem+json")
        );
        assert_eq!(problem["status"], self.status);
        assert_eq!(problem["requestId"], self.header("x-request-id").unwrap());
        if self.status == 503 {
            assert!(self.header("retry-after").unwrap().parse::<u32>().unwrap() >= 1);
        }
        problem["code"].as_str().unwrap().into()
    }

    #[track_caller]
    pub(crate) fn problem(&self, status: u16, code: &str) {
        assert_eq!((self.status, &*self.outcome()), (status, code), "{self:?}");
    }

    #[track_caller]
    pub(crate) fn invalid(&self, field: &str) {
        self.problem(400, "E_VALIDATION_FAILED");
        assert_eq!(self.expect(400)["field"], field, "{self:?}");
    }
}
