//! The token, the cookie, Host and Origin.

use serde_json::json;

use crate::support::{Server, Watcher, Workspace, assert_has};

/// Follows the printed link, and returns the cookie as a browser would send it.
fn cookie(server: &Server) -> String {
    let reply = server.send(server.anonymous("GET", &format!("/?token={}", server.token)));
    assert_eq!((reply.status, reply.header("location")), (303, "/"));
    assert_has(reply.header("set-cookie"), &["HttpOnly", "SameSite=Strict"]);
    reply.header("set-cookie").split(';').next().unwrap().to_owned()
}

#[test]
fn every_route_but_three_needs_the_token() {
    let lab = Workspace::lab();
    let server = lab.serve();
    server.send(server.anonymous("GET", "/healthz")).json(200);
    let document = server.send(server.anonymous("GET", "/api/v1/openapi.json")).json(200);
    let mut open = Vec::new();
    for (path, methods) in document["paths"].as_object().unwrap() {
        for method in methods.as_object().unwrap().keys() {
            let request = || server.anonymous(&method.to_uppercase(), &path.replace("{project}", "diamond"));
            let reply = server.send(request());
            if reply.status != 401 {
                open.push(path.as_str());
                continue;
            }
            assert_eq!(reply.header("www-authenticate"), "Bearer");
            assert_has(&server.send(request().bearer_auth("guess")).problem(401, "unauthorized"), &["token is wrong"]);
        }
    }
    open.dedup();
    assert_eq!(open, ["/api/v1/healthz", "/api/v1/openapi.json", "/api/v1/session"]);
    assert_eq!(Watcher::connect(&server, "diamond", &[]).err(), Some(401));
}

#[test]
fn the_printed_link_and_the_session_route_sign_in_only_with_the_right_token() {
    let lab = Workspace::lab();
    let server = lab.serve();
    assert_has(&server.process.stdout(), &[&format!("{}/?token={}", server.url, server.token)]);
    let cookie = cookie(&server);
    let projects = |cookie: &str| server.send(server.anonymous("GET", "/api/v1/projects").header("cookie", cookie));
    projects(&format!("other=1; {cookie}")).json(200);
    projects(&format!("{cookie}0")).problem(401, "unauthorized");

    let session = |token: &str| server.send(server.anonymous("POST", "/api/v1/session").json(&json!({"token": token})));
    projects(session(&server.token).header("set-cookie").split(';').next().unwrap()).json(200);
    for refused in [session("guess"), server.send(server.anonymous("GET", "/?token=guess"))] {
        refused.problem(401, "unauthorized");
        assert_eq!(refused.header("set-cookie"), "");
    }
    let elsewhere = server.send(server.anonymous("GET", &format!("//example.test/?a=b&token={}", server.token)));
    assert_eq!(elsewhere.header("location"), "/example.test/?a=b");
}

#[test]
fn a_cookie_counts_only_from_the_servers_own_origin() {
    let lab = Workspace::lab();
    let server = lab.serve();
    let cookie = cookie(&server);
    let create = |name, value: &str| {
        server.send(server.anonymous("PUT", "/api/v1/projects/new").header("cookie", &cookie).header(name, value))
    };
    let watch = |origin| Watcher::connect(&server, "diamond", &[("cookie", &cookie), ("origin", origin)]).err();
    for origin in ["http://example.test", "http://127.0.0.1:1", "null"] {
        assert_has(&create("origin", origin).problem(403, "forbidden"), &[origin]);
        assert_eq!(watch(origin), Some(403));
    }
    create("sec-fetch-site", "same-site").problem(403, "forbidden");
    create("origin", &server.url).json(201);
    assert_eq!(watch(&server.url), None);
}

#[test]
fn a_foreign_host_is_refused_even_with_the_token() {
    let lab = Workspace::lab();
    let server = lab.serve();
    let with_host = |host| server.send(server.request("GET", "/projects").header("host", host));
    assert_has(&with_host("example.test:7310").problem(403, "forbidden"), &["example.test", "WIREBAY_PUBLIC_URL"]);
    with_host("localhost:7310").json(200);
}

#[test]
fn behind_a_proxy_the_public_url_is_the_servers_own() {
    let public = "https://wirebay.example.test";
    let lab =
        Workspace::lab().with_env("WIREBAY_PUBLIC_URL", public).with_env("WIREBAY_TOKEN", "a+set/token;0123456789");
    let server = lab.serve();
    let query = "/?token=a%2Bset%2Ftoken%3B0123456789";
    assert_has(&server.process.stdout(), &[&format!("{public}/\n")]);
    assert!(!server.process.stdout().contains("0123456789"));
    let proxied = |path| server.anonymous("GET", path).header("host", "wirebay.example.test");
    let signed_in = server.send(proxied(query));
    assert_has(signed_in.header("set-cookie"), &["; Secure"]);
    let cookie = signed_in.header("set-cookie").split(';').next().unwrap();
    let from = |origin| server.send(proxied("/api/v1/projects").header("cookie", cookie).header("origin", origin));
    from(public).json(200);
    from("http://wirebay.example.test").problem(403, "forbidden");
}

#[test]
fn the_canvas_is_served_with_a_strict_policy_and_the_api_is_never_cached() {
    let lab = Workspace::lab();
    let server = lab.serve();
    let [page, deep] = ["/", "/projects/diamond"].map(|path| server.send(server.anonymous("GET", path)));
    assert_eq!((page.status, &page.text), (200, &deep.text));
    assert_has(page.header("content-type"), &["text/html"]);
    assert_has(page.header("content-security-policy"), &["default-src 'self'", "frame-ancestors 'none'"]);
    assert_eq!(page.header("x-content-type-options"), "nosniff");
    server.send(server.anonymous("GET", "/assets/missing.js")).problem(404, "not_found");
    assert_eq!(server.get("/projects").header("cache-control"), "no-store");
}
