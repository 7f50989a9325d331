//! Searches that are mistyped, and searches for a book's label.

use fastrand::Rng;
use libraryd::domain::{Paging, Query};
use serde_json::{Value, json};

use super::{book_by, text};
use crate::support::{Server, TestDatabase, on_both_stores};

on_both_stores!(
    a_query_that_finds_nothing_is_mended,
    every_suggestion_finds_something,
    a_label_finds_its_book_first,
);

const BOOKS: &str = "title,author,isbn
\"Harry Potter and the Goblet of Fire (Harry Potter, #4)\",J. K. Rowling,
The Lord of the Rings,J. R. R. Tolkien,
Pride and Prejudice,Jane Austen,
Dune,Frank Herbert,9780441013593
Eleanor & Park,Rainbow Rowell,
To Kill a Mockingbird,Harper Lee,
Преступление и наказание,Фёдор Достоевский,
1984,George Orwell,
Wuthering Heights,Emily Brontë,
";

fn search(api: &Server, q: &str) -> Value {
    let q = String::from_iter(form_urlencoded::byte_serialize(q.as_bytes()));
    api.get(&format!("/api/books?q={q}")).expect(200)
}

fn a_query_that_finds_nothing_is_mended(db: &TestDatabase) {
    let api = Server::start(db, &[]);
    assert_eq!(search(&api, "dune").get("suggestion"), None);
    db.import(BOOKS, &[]).ok();
    // A book in a later block is found too.
    db.skip_book_ids(200_000);
    api.post("/api/books", json!({"title": "Middlemarch"})).id();
    for (typed, mended) in [
        ("harry poter", Some("harry potter")),
        ("Tolkein", Some("tolkien")),
        ("dnue", Some("dune")),
        ("midlemarch", Some("middlemarch")),
        ("pride & predjudise", Some("pride and prejudice")),
        ("eleanor and park", Some("eleanor & park")),
        ("dune by frank herbert", Some("dune frank herbert")),
        ("the dune", Some("dune")),
        ("lordoftherings", Some("lord of the rings")),
        ("lord fo the rings", Some("lord of the rings")),
        ("mocking brid", Some("mockingbird")),
        ("withering hights bronte", Some("wuthering heights bronte")),
        ("достаевский", Some("достоевский")),
        ("dune", None),
        ("dune austen", None),
        ("xylophone", None),
        ("1985", None),
        ("9780141439587", None),
        (&"poter ".repeat(160), None),
    ] {
        let answer = search(&api, typed);
        assert_eq!(
            answer.get("suggestion"),
            mended.map(Value::from).as_ref(),
            "{typed}"
        );
    }
    assert_eq!(
        api.request("DELETE", "/api/books/200001").send().status,
        204
    );
    assert_eq!(search(&api, "midlemarch").get("suggestion"), None);
}

fn every_suggestion_finds_something(db: &TestDatabase) {
    let mut store = db.open();
    let mut rng = Rng::with_seed(1);
    let books = (0..300).map(|_| book_by(text(&mut rng, 12) + "x", Some(text(&mut rng, 5))));
    store.add_books(&Vec::from_iter(books)).unwrap();
    let mut suggested = 0;
    for _ in 0..150 {
        let query = Query::parse(&text(&mut rng, 6)).unwrap();
        if let Some(q) = store.suggest(&query).unwrap() {
            let page = store.search(&Query::parse(&q).unwrap(), Paging::default());
            assert!(page.unwrap().total > 0, "{q:?} for {query:?}");
            suggested += 1;
        }
    }
    assert!(suggested > 30, "{suggested}");
}

fn a_label_finds_its_book_first(db: &TestDatabase) {
    db.import(BOOKS, &[]).ok();
    let api = Server::start(db, &[]);
    let id_of = |q| search(&api, q)["items"][0]["id"].clone();
    let found = |q: &str| api.column(&format!("/api/books?q={q}"), "id");
    assert_ne!(id_of("potter"), 4);
    assert_eq!(found("%234"), json!([4, id_of("potter")]));
    assert_eq!(search(&api, "#4")["total"], 2);
    assert_eq!(found("+%230007+"), json!([7]));
    for q in ["%2399", "%2399999999999999999999", "%23-7", "%23%2B7", "7"] {
        assert_eq!(found(q), json!([]), "{q}");
    }
}
