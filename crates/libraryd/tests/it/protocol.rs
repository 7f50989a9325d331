//! What is the same on every store: the token, validation, limits and the API's own description.

use std::io::{Read, Write};

use serde_json::{Value, json};

use crate::support::{Reply, Server, TOKEN, TestDatabase, eventually};

fn start(settings: &[(&str, &str)]) -> (Server, TestDatabase) {
    let db = TestDatabase::sqlite();
    (Server::start(&db, settings), db)
}

#[test]
fn the_token_guards_exactly_what_the_document_says() {
    let (api, _db) = start(&[]);
    let document = api
        .request("GET", "/openapi.json")
        .without("authorization")
        .send()
        .expect(200);
    let mut open = Vec::new();
    let mut guarded = 0;
    for (path, methods) in document["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            let request = api.request(&method.to_uppercase(), &path.replace("{id}", "1"));
            assert!(
                ![401, 405].contains(&request.send().status),
                "{method} {path}"
            );
            if operation["security"].is_null() {
                assert_ne!(request.without("authorization").send().status, 401);
                open.push(format!("{method} {path}"));
                continue;
            }
            guarded += 1;
            for wrong in [
                "Bearer",
                "Bearer wrong",
                &format!("Basic {TOKEN}"),
                &format!("Bearer {TOKEN}x"),
            ] {
                request
                    .clone()
                    .header("authorization", wrong)
                    .send()
                    .problem(401, "E_UNAUTHORIZED");
            }
            let reply = request.without("authorization").send();
            assert_eq!(
                (reply.status, reply.header("www-authenticate")),
                (401, Some("Bearer"))
            );
        }
    }
    open.sort();
    assert_eq!(
        open,
        [
            "get /api/books",
            "get /api/books/{id}",
            "get /healthz",
            "get /readyz"
        ]
    );
    assert!(guarded >= 15);
    assert!(!api.log().contains(TOKEN));
}

#[test]
fn the_document_has_no_dangling_reference_or_false_default() {
    let (api, _db) = start(&[]);
    let reply = api.get("/openapi.json");
    let document = reply.expect(200);
    // A generated client would send such a default, and so clear the field.
    assert!(!reply.body.contains(r#""default":null"#));
    let references: Vec<_> = reply.body.split(r##""$ref":"#"##).skip(1).collect();
    assert!(references.len() > 17);
    for rest in references {
        let pointer = rest.split('"').next().unwrap();
        assert!(document.pointer(pointer).is_some(), "{pointer}");
    }
}

#[test]
fn the_document_names_every_field_that_is_served() {
    let (api, _db) = start(&[]);
    let schemas = &api.get("/openapi.json").expect(200)["components"]["schemas"];
    api.borrow(api.add_book(1), api.add_member()).send().id();
    for (schema, path) in [("Book", "books"), ("Member", "members"), ("Loan", "loans")] {
        let keys = |object: &serde_json::Value| {
            Vec::from_iter(object.as_object().unwrap().keys().cloned())
        };
        let served = api.get(&format!("/api/{path}/1")).expect(200);
        assert_eq!(keys(&schemas[schema]["properties"]), keys(&served));
    }
    assert!(schemas["Matches"].to_string().contains("suggestion"));
}

#[test]
fn each_list_keeps_the_paging_bounds_that_the_document_states() {
    let (api, _db) = start(&[]);
    let document = api.get("/openapi.json").expect(200);
    for list in ["/api/books", "/api/members", "/api/loans", "/api/audit"] {
        let parameters = document["paths"][list]["get"]["parameters"]
            .as_array()
            .unwrap();
        for name in ["page", "size"] {
            let schema = &parameters.iter().find(|p| p["name"] == name).unwrap()["schema"];
            for (bound, step) in [("minimum", -1), ("maximum", 1)] {
                let last = schema[bound].as_i64().unwrap();
                api.get(&format!("{list}?{name}={last}")).expect(200);
                api.get(&format!("{list}?{name}={}", last + step))
                    .invalid(name);
            }
        }
    }
}

#[test]
fn the_docs_page_needs_no_other_host() {
    let (api, _db) = start(&[]);
    let get = |path: &str| api.request("GET", path).without("authorization").send();
    assert_eq!(get("/docs").header("location"), Some("/docs/"));
    let page = get("/docs/");
    assert!(
        page.body.contains("swagger-ui-bundle.js") && !page.body.contains("://"),
        "{page:?}"
    );
    assert_eq!(get("/docs/swagger-ui-bundle.js").status, 200);
    let setup = get("/docs/swagger-initializer.js").body;
    assert!(
        setup.contains("/openapi.json") && setup.contains(r#""validatorUrl": "none""#),
        "{setup}"
    );
}

#[test]
fn the_frameworks_errors_are_problems_too() {
    let (api, _db) = start(&[]);
    api.get("/nowhere").problem(404, "E_NOT_FOUND");
    api.get("/docs/nothing.js").problem(404, "E_NOT_FOUND");
    let reply = api
        .request("PUT", "/api/books")
        .without("authorization")
        .send();
    reply.problem(405, "E_METHOD_NOT_ALLOWED");
    assert_eq!(reply.header("allow"), Some("GET,HEAD,POST"));
    let form = api.borrow(1, 1).header("content-type", "text/plain");
    form.send().problem(415, "E_UNSUPPORTED_MEDIA_TYPE");
}

#[test]
fn a_bad_field_is_refused_by_name() {
    let (api, db) = start(&[]);
    let book = |field: &str, value: Value| {
        let mut book = json!({"title": "A"});
        book[field] = value;
        book
    };
    for (field, values) in [
        (
            "title",
            json!([null, "", " \t", 5, "a\u{0}b", "a".repeat(1_001)]),
        ),
        ("author", json!([[], "\u{1b}[2J", "a".repeat(2_001)])),
        (
            "isbn",
            json!(["9780441013594", "123", 9_780_441_013_593_u64]),
        ),
        ("year", json!([10_000, -10_000, 1.5, "1965", u64::MAX])),
        ("copies", json!([-1, 1_000_001, 1_u64 << 32])),
        ("available", json!([1])),
    ] {
        for value in values.as_array().unwrap() {
            api.post("/api/books", book(field, value.clone()))
                .invalid(field);
            api.patch("/api/books/1", book(field, value.clone()))
                .invalid(field);
        }
    }
    api.post("/api/books", json!({})).invalid("title");
    api.post("/api/members", json!({"name": "a".repeat(201)}))
        .invalid("name");
    api.post("/api/members", json!({"name": "A", "email": "a@b@c"}))
        .invalid("email");
    api.patch("/api/members/1", json!({"active": null}))
        .invalid("active");
    api.post("/api/loans", json!({"bookId": 1}))
        .invalid("memberId");
    api.post("/api/loans", json!({"bookId": "1", "memberId": 1}))
        .invalid("bookId");
    for body in ["", "{", r#"["A"]"#, r#"{"title": "A"} x"#] {
        api.request("POST", "/api/books")
            .json(body)
            .send()
            .invalid("body");
    }
    for key in ["", "\"\"", "é", &"k".repeat(256)] {
        api.borrow(1, 1).key(key).send().invalid("Idempotency-Key");
    }
    assert_eq!(db.sql().count("books"), 0);
}

#[test]
fn a_bad_parameter_is_refused_by_name() {
    let (api, _db) = start(&[]);
    for (target, field) in [
        ("books?page=-1", "page"),
        ("books?page=x", "page"),
        ("books?page=9223372036854775807", "page"),
        ("books?size=0", "size"),
        ("members?size=101", "size"),
        ("books?q=a&q=b", "q"),
        ("books?q=%00", "q"),
        (&format!("books?q={}", "a".repeat(1_001)), "q"),
        (&format!("books?q={}", "+".repeat(17_000)), "query"),
        ("books?q=%FF", "query"),
        ("books?title=a", "title"),
        ("books/x", "id"),
        ("books/99999999999999999999", "id"),
        ("loans?status=lost", "status"),
        ("loans?memberId=", "memberId"),
        ("audit?loanId=1.5", "loanId"),
    ] {
        api.get(&format!("/api/{target}")).invalid(field);
    }
    assert_eq!(
        api.column("/api/books?page=4294967295&size=100", "id"),
        json!([])
    );
}

#[test]
fn every_api_route_refuses_an_unknown_parameter() {
    let (api, _db) = start(&[]);
    let document = api.get("/openapi.json").expect(200);
    let mut refused = 0;
    for (path, operations) in document["paths"].as_object().unwrap() {
        let target = path.replace("{id}", "1") + "?dryRun=true";
        for method in operations.as_object().unwrap().keys() {
            let reply = api.request(&method.to_uppercase(), &target).send();
            if path.starts_with("/api/") {
                reply.invalid("dryRun");
                refused += 1;
            } else {
                // Probes add parameters to get past caches.
                reply.expect(200);
            }
        }
    }
    assert_eq!(refused, 19);
}

#[test]
fn a_request_id_is_kept_only_if_it_is_plain() {
    let (api, _db) = start(&[("LOG_FORMAT", "json")]);
    let echo = |id: &str| {
        api.request("GET", "/api/books")
            .id(id)
            .send()
            .header("x-request-id")
            .unwrap()
            .to_owned()
    };
    assert_eq!(echo("abc-123"), "abc-123");
    for id in ["a\" b", &"a".repeat(129)] {
        assert_eq!(echo(id).len(), 36);
    }
    let lines: Vec<Value> = api
        .log()
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let on_worker = |line: &&Value| line["threadName"] == "libraryd-worker-1";
    assert_eq!(
        lines.iter().find(on_worker).unwrap()["span"]["request_id"],
        "abc-123"
    );
}

#[test]
fn a_large_request_is_refused_before_it_is_all_sent() {
    let (api, _db) = start(&[]);
    let post = api.request("POST", "/api/books").json("");
    post.clone()
        .header("content-length", "65537")
        .send()
        .problem(413, "E_BODY_TOO_LARGE");
    let chunked = post
        .without("content-length")
        .header("transfer-encoding", "chunked");
    let endless = format!("{}100000\r\n{}", chunked.text(), " ".repeat(65_537));
    Reply::read(api.write(&endless).unwrap())
        .unwrap()
        .problem(413, "E_BODY_TOO_LARGE");

    let all_at_once = api
        .request("POST", "/api/books")
        .json(" ".repeat(20_000_000));
    all_at_once.send().problem(413, "E_BODY_TOO_LARGE");

    let largest = format!(r#"{{"title": "A"}}{}"#, " ".repeat(65_536 - 14));
    api.request("POST", "/api/books").json(largest).send().id();
    assert_eq!(
        api.request("GET", "/healthz")
            .header("cookie", &"a".repeat(70_000))
            .send()
            .status,
        431
    );
}

#[test]
fn a_slow_client_is_cut_off() {
    let (api, _db) = start(&[("CLIENT_TIMEOUT", "500ms")]);
    let text = api.borrow(1, 1).text();
    let [silent, in_head, in_body] =
        ["", &text[..20], &text[..text.len() - 1]].map(|part| api.write(part).unwrap());
    for mut stream in [silent, in_head] {
        stream
            .read_to_end(&mut Vec::new())
            .expect("the server closes the connection");
    }
    Reply::read(in_body)
        .unwrap()
        .problem(408, "E_REQUEST_TIMEOUT");
}

#[test]
fn a_client_that_does_not_read_is_cut_off() {
    let (api, _db) = start(&[("CLIENT_TIMEOUT", "500ms")]);
    let large = api
        .request("GET", "/docs/swagger-ui-bundle.js")
        .without("connection");
    let _deaf = api.write(&large.text().repeat(50)).unwrap();
    api.await_log(&["connection ended", "writing"]);
}

#[test]
fn connections_past_the_limit_are_told_so() {
    let (api, _db) = start(&[("MAX_CONNECTIONS", "2")]);
    let [mut first, _second] = [(); 2].map(|()| api.write("").unwrap());
    let request = api.request("GET", "/api/books");
    request.send().problem(503, "E_SERVICE_OVERLOADED");
    api.get("/healthz").expect(200);
    first.write_all(request.text().as_bytes()).unwrap();
    Reply::read(first).unwrap().expect(200);
    eventually("the place is free", || request.send().status == 200);
}
