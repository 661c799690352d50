//! A standby that serves reads, which only Vault Enterprise has, in front of a real Vault.
//!
//! It passes writes on, and adds an `X-Vault-Index` to their answers. It repeats its old answer to a read until it has caught
//! up. A request that names an index which it lacks gets 412, and only then does it catch up.

use std::{
    collections::HashMap,
    io::{self, BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

#[derive(Default)]
struct Standby {
    active: u16,
    written: u64,
    applied: u64,
    /// By path.
    answers: HashMap<String, String>,
}

/// Returns its port. It serves until the tests end.
pub(super) fn start(active: u16) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let standby = Arc::new(Mutex::new(Standby { active, ..Standby::default() }));
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let standby = standby.clone();
            // A client may open a connection that it does not use yet.
            thread::spawn(move || client.peek(&mut [0]).and_then(|_| standby.lock().unwrap().serve(&client)));
        }
    });
    port
}

impl Standby {
    fn serve(&mut self, mut client: &TcpStream) -> io::Result<()> {
        let mut reader = BufReader::new(client);
        let head: Vec<String> = (&mut reader).lines().map_while(Result::ok).take_while(|it| !it.is_empty()).collect();
        let number = |name: &str| head.iter().find_map(|line| line.strip_prefix(name)?.parse::<u64>().ok());
        let Some((method, path)) = head.first().and_then(|line| line.split_once(' ')) else { return Ok(()) };
        let mut request = head.join("\r\n").replacen("HTTP/1.1", "HTTP/1.0", 1) + "\r\n\r\n";
        reader.take(number("content-length: ").unwrap_or(0)).read_to_string(&mut request)?;

        let answer = if number("x-vault-index: ").is_some_and(|index| index > self.applied) {
            (self.applied, self.answers) = (self.written, HashMap::new());
            "HTTP/1.0 412 Precondition Failed\r\n\r\n{\"errors\":[\"required index state not present\"]}".to_owned()
        } else if method != "GET" {
            self.written += 1;
            self.forward(&request)?.replacen("\r\n", &format!("\r\nX-Vault-Index: {}\r\n", self.written), 1)
        } else {
            let current = self.forward(&request)?;
            self.answers.entry(path.to_owned()).or_insert(current).clone()
        };
        client.write_all(answer.as_bytes())
    }

    fn forward(&self, request: &str) -> io::Result<String> {
        let (mut active, mut answer) = (TcpStream::connect(("127.0.0.1", self.active))?, String::new());
        active.write_all(request.as_bytes())?;
        active.read_to_string(&mut answer).map(|_| answer)
    }
}
