//! A TCP proxy on loopback that a test can cut, and that keeps what the server sends through it.

use std::{
    io::{Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    sync::Arc,
    thread,
};

use parking_lot::Mutex;

use crate::support::wait_until;

#[derive(Default)]
struct State {
    cut: bool,
    /// The cut comes in place of the server's first message with this in it.
    cut_at: Option<&'static str>,
    /// The server's messages with this in them wait.
    held: Option<&'static str>,
    streams: Vec<TcpStream>,
    from_server: Vec<u8>,
}

impl State {
    fn cut(&mut self) {
        self.cut = true;
        self.streams.drain(..).for_each(|stream| _ = stream.shutdown(Shutdown::Both));
    }
}

pub(crate) struct Proxy {
    pub(crate) url: String,
    state: Arc<Mutex<State>>,
}

impl Proxy {
    pub(crate) fn to(address: &str) -> Proxy {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let proxy = Proxy { url: format!("http://{}", listener.local_addr().unwrap()), state: Arc::default() };
        let (address, state) = (address.to_owned(), proxy.state.clone());
        thread::spawn(move || {
            for near in listener.incoming().flatten() {
                let mut now = state.lock();
                let Some(far) = TcpStream::connect(&address).ok().filter(|_| !now.cut) else { continue };
                for (from, to, state) in [(&near, &far, None), (&far, &near, Some(state.clone()))] {
                    to.set_nodelay(true).unwrap();
                    let [from, to] = [from, to].map(|stream| stream.try_clone().unwrap());
                    thread::spawn(move || pass(from, to, state.as_deref()));
                }
                now.streams.extend([near, far]);
            }
        });
        proxy
    }

    pub(crate) fn cut(&self) {
        self.state.lock().cut();
    }

    pub(super) fn cut_at(&self, text: &'static str) {
        self.state.lock().cut_at = Some(text);
    }

    pub(crate) fn hold(&self, text: Option<&'static str>) {
        self.state.lock().held = text;
    }

    pub(crate) fn mend(&self) {
        self.state.lock().cut = false;
    }

    pub(crate) fn sent_by_server(&self) -> String {
        String::from_utf8_lossy(&self.state.lock().from_server).into_owned()
    }
}

fn pass(mut from: TcpStream, mut to: TcpStream, watched: Option<&Mutex<State>>) {
    let mut buffer = vec![0; 1 << 16];
    while let Ok(count @ 1..) = from.read(&mut buffer) {
        let bytes = &buffer[..count];
        if let Some(mut state) = watched.map(Mutex::lock) {
            if state.cut_at.take_if(|text| String::from_utf8_lossy(bytes).contains(*text)).is_some() {
                return state.cut();
            }
            state.from_server.extend(bytes);
        }
        let is_held =
            |state: &Mutex<State>| state.lock().held.is_some_and(|it| String::from_utf8_lossy(bytes).contains(it));
        wait_until("the proxy to let go", || !watched.is_some_and(is_held));
        if to.write_all(bytes).is_err() {
            break;
        }
    }
    _ = to.shutdown(Shutdown::Both);
}
