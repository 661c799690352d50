use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::TcpListener,
    sync::Arc,
    thread,
};

use rustls::{ServerConfig, ServerConnection, StreamOwned, crypto::CryptoProvider, pki_types::PrivateKeyDer};
use serde_json::json;
use wirebay_library::Change;

use crate::{Effect, ProviderError, drivers::harness::Bench};

fn answer(mut stream: impl Read + Write, (status, body): (u16, &str)) -> io::Result<()> {
    BufReader::new(&mut stream).lines().map_while(Result::ok).find(String::is_empty);
    write!(stream, "HTTP/1.1 {status} X\r\nlocation: /next\r\ncontent-length: {}\r\n\r\n{body}", body.len())?;
    stream.flush()
}

/// Gives these answers in turn, and then the last one for ever. Returns its port.
fn serve(answers: &'static [(u16, &str)], tls: Option<Arc<ServerConfig>>) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for (turn, stream) in listener.incoming().flatten().enumerate() {
            let next = answers[turn.min(answers.len() - 1)];
            match tls.clone() {
                Some(tls) => answer(StreamOwned::new(ServerConnection::new(tls).unwrap(), stream), next).ok(),
                None => answer(stream, next).ok(),
            };
        }
    });
    port
}

fn url(answers: &'static [(u16, &str)]) -> String {
    format!("http://127.0.0.1:{}/", serve(answers, None))
}

#[tokio::test]
async fn it_waits_for_the_answer_past_any_proxy_and_a_later_failure_is_drift() {
    let bench = Bench::new("http.check").with_variable("http_proxy", &url(&[(502, "")]));
    let url = url(&[(503, ""), (200, "starting"), (302, ""), (200, "all ready"), (200, "ready"), (500, "")]);
    let with = json!({"url": url, "contains": "ready", "interval": "1ms"});
    assert_eq!(bench.look(with.clone()).await, Ok(None));
    let made = bench.refresh(bench.create(with.clone()).await).await;
    let waits = ["", ": the status is 503, not 200", ": the body does not contain \"ready\""];
    assert_eq!(*bench.statuses.lock(), waits.map(|why| format!("waiting for {url}{why}")));
    assert_eq!(bench.diff(with.clone(), made.prior()).await.effect, Effect::Keep);
    let made = bench.refresh(made).await;
    assert_eq!(made.drift, [Change::of("status", 200, "the status is 500, not 200")]);
    assert_eq!(bench.diff(with, made.prior()).await.effect, Effect::Write);
}

#[tokio::test]
async fn it_gives_up_without_printing_a_secret_url() {
    let (bench, url) = (Bench::new("http.check"), url(&[(404, "")]));
    for url in [json!({"$secret": format!("{url}?token=hunter2")}), json!(url.replace("//", "//me:hunter2@"))] {
        let refusal = bench.refusal(json!({"url": url, "timeout": "200ms"})).await;
        assert!(refusal.starts_with("gave up on the secret url after 200ms: "), "{refusal}");
    }
    assert!(!format!("{:?}{:?}", bench.statuses, bench.logged).contains("127.0.0.1"));
}

#[tokio::test]
async fn a_cancel_ends_the_wait() {
    let bench = Bench::new("http.check");
    let cancel = async {
        while bench.statuses.lock().len() < 2 {
            tokio::task::yield_now().await;
        }
        bench.cancel.raise_to(1);
    };
    let with = json!({"url": url(&[(503, "")]), "timeout": "1d", "interval": "1h"});
    assert_eq!(tokio::join!(bench.write(with, None), cancel).0.unwrap_err(), ProviderError::Cancelled);
}

#[tokio::test]
async fn https_passes_only_with_the_right_authority() {
    let bench = Bench::new("http.check");
    // This also installs the cryptography that the server needs.
    bench.create(json!({"url": url(&[(301, "")]), "status": 301})).await;
    let [ours, other] = [(); 2].map(|()| rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap());
    let server = ServerConfig::builder_with_provider(CryptoProvider::get_default().unwrap().clone());
    let server = server.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let server = server.with_single_cert(vec![ours.cert.der().clone()], PrivateKeyDer::from(ours.signing_key)).unwrap();
    let url = format!("https://127.0.0.1:{}/", serve(&[(200, "")], Some(Arc::new(server))));
    let mut made = bench.create(json!({"url": url, "ca": ours.cert.pem()})).await;
    made.settings["ca"] = other.cert.pem().into();
    assert!(bench.refresh(made).await.drift[0].after.to_string().contains("invalid peer certificate"));
}
