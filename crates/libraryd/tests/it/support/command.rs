//! The commands that run and end: `import`, `export` and `copy`.

use std::io::Write;
use std::process::{Child, Command, Stdio};

use libraryd::domain::{Book, Paging, Query};

use super::TestDatabase;

#[derive(Debug)]
pub(crate) struct Run {
    pub(crate) succeeded: bool,
    pub(crate) out: String,
    pub(crate) err: String,
}

impl Run {
    pub(crate) fn of(child: Child) -> Self {
        let output = child.wait_with_output().unwrap();
        Self {
            succeeded: output.status.success(),
            out: String::from_utf8(output.stdout).unwrap(),
            err: String::from_utf8(output.stderr).unwrap(),
        }
    }

    #[track_caller]
    pub(crate) fn ok(self) -> Self {
        assert!(self.succeeded, "{self:?}");
        self
    }

    #[track_caller]
    pub(crate) fn fails_with(self, words: &str) -> Self {
        assert!(!self.succeeded && self.err.contains(words), "{self:?}");
        self
    }

    #[track_caller]
    pub(crate) fn says(self, words: &str) -> Self {
        assert!(self.err.contains(words), "{self:?}");
        self
    }
}

impl TestDatabase {
    /// Starts a command whose output nobody reads yet.
    pub(crate) fn start(&self, args: &[&str], input: impl AsRef<[u8]>) -> Child {
        let mut child = Command::new(env!("CARGO_BIN_EXE_libraryd"))
            .args(args)
            .env("LIBRARYD_DATABASE", self.url())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut stdin = child.stdin.take().unwrap();
        stdin.write_all(input.as_ref()).unwrap();
        child
    }

    pub(crate) fn run(&self, args: &[&str]) -> Run {
        Run::of(self.start(args, ""))
    }

    pub(crate) fn import(&self, list: impl AsRef<[u8]>, options: &[&str]) -> Run {
        Run::of(self.start(&[&["import", "/dev/stdin"], options].concat(), list))
    }

    /// The whole catalogue, in order of id.
    pub(crate) fn books(&self) -> Vec<Book> {
        let mut store = self.open();
        let all = Query::parse("").unwrap();
        let paging = |page| Paging::new(Some(page), Some(100)).unwrap();
        let pages = (0..).map(|page| store.search(&all, paging(page)).unwrap().items);
        pages
            .take_while(|items| !items.is_empty())
            .flatten()
            .collect()
    }

    /// Each book as `title|author|isbn|year|copies`, sorted.
    pub(crate) fn shelf(&self) -> Vec<String> {
        fn shown(value: Option<impl ToString>) -> String {
            value.map(|value| value.to_string()).unwrap_or_default()
        }
        let line = |book: Book| {
            let author = shown(book.author);
            let isbn = shown(book.isbn);
            let year = shown(book.year);
            format!("{}|{author}|{isbn}|{year}|{}", book.title, book.copies)
        };
        let mut lines = Vec::from_iter(self.books().into_iter().map(line));
        lines.sort();
        lines
    }
}
