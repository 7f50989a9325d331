//! The catalogue over HTTP.

use serde_json::json;

use crate::support::{Server, TestDatabase, book, on_both_stores};

on_both_stores!(
    a_book_is_added_edited_and_deleted,
    an_isbn_belongs_to_one_book,
    text_stays_text,
    the_longest_fields_are_stored_and_found,
    the_sample_fills_only_an_empty_catalogue,
    the_cap_limits_a_search_but_not_the_listing,
);

fn a_book_is_added_edited_and_deleted(db: &TestDatabase) {
    let api = Server::start(db, &[]);
    let input =
        json!({"title": " Dune ", "author": "Herbert", "isbn": "0-441-01359-7", "year": 1965});
    let mut book = json!({
        "id": 1, "title": "Dune", "author": "Herbert", "isbn": "9780441013593",
        "year": 1965, "copies": 1, "available": 1,
    });
    assert_eq!(api.post("/api/books", input).expect(201), book);
    assert_eq!(
        api.get("/api/books").expect(200),
        json!({"items": [book], "page": 0, "size": 20, "total": 1, "totalCapped": false}),
    );

    let edited = api
        .patch("/api/books/1", json!({"title": "Sable", "author": null}))
        .expect(200);
    book["title"] = json!("Sable");
    book["author"] = json!(null);
    assert_eq!(edited, book);
    assert_eq!(api.get("/api/books/1").expect(200), book);
    for (q, ids) in [
        ("abl", json!([1])),
        ("dune", json!([])),
        ("herbert", json!([])),
    ] {
        assert_eq!(api.column(&format!("/api/books?q={q}"), "id"), ids, "{q}");
    }

    assert_eq!(api.request("DELETE", "/api/books/1").send().status, 204);
    api.get("/api/books/1").problem(404, "E_BOOK_NOT_FOUND");
    api.patch("/api/books/1", json!({}))
        .problem(404, "E_BOOK_NOT_FOUND");
    api.request("DELETE", "/api/books/1")
        .send()
        .problem(404, "E_BOOK_NOT_FOUND");
    assert_eq!(api.add_book(1), 2, "an id is never reused");
    assert_eq!(api.column("/api/books?q=sable", "id"), json!([]));
}

fn an_isbn_belongs_to_one_book(db: &TestDatabase) {
    let api = Server::start(db, &[]);
    api.post(
        "/api/books",
        json!({"title": "One", "isbn": "9780441013593"}),
    )
    .id();
    let same = json!({"title": "Two", "isbn": "0441013597"});
    api.post("/api/books", same.clone())
        .problem(409, "E_DUPLICATE_ISBN");
    api.patch(&format!("/api/books/{}", api.add_book(1)), same)
        .problem(409, "E_DUPLICATE_ISBN");
    assert_eq!(api.column("/api/books", "title"), json!(["One", "A Book"]));
}

fn text_stays_text(db: &TestDatabase) {
    let api = Server::start(db, &[]);
    let title = r#"100% '); DROP TABLE books; -- "a_b" <i>* \ $1"#;
    api.add_book(1);
    api.post("/api/books", json!({"title": title})).id();
    for q in ["%25", "_", "'", "%22", "*", "%5C", "%241"] {
        assert_eq!(
            api.column(&format!("/api/books?q={q}"), "title"),
            json!([title]),
            "{q}"
        );
    }
}

fn the_longest_fields_are_stored_and_found(db: &TestDatabase) {
    let api = Server::start(db, &[]);
    let mut random = fastrand::Rng::with_seed(1);
    let mut text = |len| {
        (0..len)
            .map(|_| random.char('\u{20000}'..'\u{2a000}'))
            .collect::<String>()
    };
    let title = text(1_000);
    let author = text(2_000);
    let id = api
        .post("/api/books", json!({"title": title, "author": author}))
        .id();
    let many_terms: String = author.chars().take(500).flat_map(|c| [c, ' ']).collect();
    for q in [title, many_terms] {
        let q: String = form_urlencoded::byte_serialize(q.as_bytes()).collect();
        assert_eq!(api.column(&format!("/api/books?q={q}"), "id"), json!([id]));
    }
}

fn the_sample_fills_only_an_empty_catalogue(db: &TestDatabase) {
    let sample = [("SAMPLE", "true")];
    let api = Server::start(db, &sample);
    assert_eq!(
        api.column("/api/books?q=%E4%B8%89%E4%BD%93", "title")[0],
        "三体"
    );
    assert_eq!(api.request("DELETE", "/api/books/1").send().status, 204);
    let before = api.get("/api/books").expect(200);
    assert_eq!(
        Server::start(db, &sample).get("/api/books").expect(200),
        before
    );
}

fn the_cap_limits_a_search_but_not_the_listing(db: &TestDatabase) {
    let titles = (0..10_001)
        .map(|n| format!("{n} ox"))
        .chain(["Ox tales".into(), "Ox".into()]);
    db.open()
        .add_books(&titles.map(book).collect::<Vec<_>>())
        .unwrap();
    let api = Server::start(db, &[]);

    let page = api.get("/api/books?q=ox").expect(200);
    assert_eq!(
        (&page["total"], &page["totalCapped"]),
        (&json!(10_000), &json!(true))
    );
    assert_eq!(
        api.column("/api/books?q=ox&size=3", "title"),
        json!(["Ox", "Ox tales", "0 ox"])
    );
    assert_eq!(
        api.column("/api/books?q=ox&size=1&page=9999", "title"),
        json!(["9997 ox"])
    );
    api.get("/api/books?q=ox&size=1&page=10000").invalid("page");
    assert_eq!(
        api.column("/api/books?q=tales&size=1&page=10000", "title"),
        json!([])
    );
    assert_eq!(
        api.column("/api/books?size=1&page=10002", "title"),
        json!(["Ox"])
    );
}
