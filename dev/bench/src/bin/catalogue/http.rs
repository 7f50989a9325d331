//! The real server, and a client light enough to share a machine with it.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::net::{Ipv4Addr, SocketAddr};
use std::process::{Child, Stdio};

use anyhow::{Context, ensure};
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};

use crate::setup::Setup;

const TOKEN: &str = "token-of-the-benchmark";

/// `libraryd serve` with its default settings, until it is dropped.
pub(crate) struct Server {
    pub(crate) process: Child,
    pub(crate) address: SocketAddr,
}

impl Server {
    pub(crate) fn start(setup: &Setup) -> anyhow::Result<Self> {
        setup.warm()?;
        let mut command = setup.libraryd()?;
        command.args(["serve", "--listen", "127.0.0.1:0", "--token", TOKEN]);
        let log = setup.dir.join("serve.log");
        let mut process = command
            .stdout(Stdio::piped())
            .stderr(File::create(&log)?)
            .spawn()?;
        let mut line = String::new();
        BufReader::new(process.stdout.as_mut().context("no pipe")?).read_line(&mut line)?;
        let address = line
            .split_whitespace()
            .find_map(|word| word.strip_prefix("http://"));
        let address = address
            .with_context(|| format!("the server did not start: see {}", log.display()))?
            .parse()?;
        Ok(Self { process, address })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        _ = self.process.kill();
        _ = self.process.wait();
    }
}

/// A request's bytes. `line` is its method and target; `headers` end with a line break each.
pub(crate) fn request(line: &str, headers: &str, body: &str) -> String {
    format!(
        "{line} HTTP/1.1\r\nhost: bench\r\nauthorization: Bearer {TOKEN}\r\n{headers}\
         content-type: application/json\r\ncontent-length: {}\r\n\r\n{body}",
        body.len()
    )
}

pub(crate) fn search(q: &str) -> String {
    let q: String = form_urlencoded::byte_serialize(q.as_bytes()).collect();
    format!("GET /api/books?q={q} HTTP/1.1\r\nhost: bench\r\n\r\n")
}

/// A kept-alive connection.
pub(crate) struct Connection {
    stream: TcpStream,
    answer: Vec<u8>,
    body_start: usize,
}

impl Connection {
    pub(crate) async fn open(address: SocketAddr) -> anyhow::Result<Self> {
        Self::on(TcpStream::connect(address).await?)
    }

    pub(crate) async fn open_from(own: Ipv4Addr, address: SocketAddr) -> anyhow::Result<Self> {
        let socket = TcpSocket::new_v4()?;
        socket.bind((own, 0).into())?;
        Self::on(socket.connect(address).await?)
    }

    fn on(stream: TcpStream) -> anyhow::Result<Self> {
        stream.set_nodelay(true)?;
        let answer = Vec::with_capacity(8_192);
        Ok(Self {
            stream,
            answer,
            body_start: 0,
        })
    }

    /// Whether the server has closed it while it was idle.
    pub(crate) fn is_closed(&self) -> bool {
        let read = self.stream.try_read(&mut [0]);
        !read.is_err_and(|error| error.kind() == std::io::ErrorKind::WouldBlock)
    }

    /// Reads the whole answer, and returns its status.
    pub(crate) async fn send(&mut self, request: &str) -> anyhow::Result<u16> {
        self.stream.write_all(request.as_bytes()).await?;
        self.answer.clear();
        loop {
            let read = self.stream.read_buf(&mut self.answer).await?;
            ensure!(read > 0, "the server closed the connection");
            let mut headers = [httparse::EMPTY_HEADER; 32];
            let mut head = httparse::Response::new(&mut headers);
            if let httparse::Status::Complete(body_start) = head.parse(&self.answer)? {
                let length = head.headers.iter().find(|h| h.name == "content-length");
                let length: usize = str::from_utf8(length.map_or(b"0", |h| h.value))?.parse()?;
                if self.answer.len() >= body_start + length {
                    self.body_start = body_start;
                    return head.code.context("no status");
                }
            }
        }
    }

    /// The `id` in the last answer.
    pub(crate) fn id(&self) -> anyhow::Result<i64> {
        let body: Value = serde_json::from_slice(&self.answer[self.body_start..])?;
        body["id"]
            .as_i64()
            .with_context(|| format!("no id in {body}"))
    }

    /// Creates something, and returns its id.
    pub(crate) async fn create(&mut self, path: &str, body: &str) -> anyhow::Result<i64> {
        self.send(&request(&format!("POST {path}"), "", body))
            .await?;
        self.id()
    }
}
