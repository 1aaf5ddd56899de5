//! Loopback servers for backends and providers.

use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tiny_http::{Method, Response, Server};

/// The deadline only keeps a broken test from hanging.
pub fn wait_until(condition: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_mins(3);
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// moto, which serves the AWS APIs.
pub struct Moto {
    process: Child,
    pub host: String,
}

impl Moto {
    pub fn start() -> Self {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let mut command = Command::new("moto_server");
        command
            .args(["-H", "127.0.0.1", "-p", &address.port().to_string()])
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let moto = Self { process: command.spawn().expect("moto_server is on PATH"), host: address.to_string() };
        wait_until(|| TcpStream::connect(address).is_ok());
        moto
    }

    pub fn create_bucket(&self, name: &str) {
        let mut stream = TcpStream::connect(&self.host).unwrap();
        let request = format!("PUT /{name} HTTP/1.0\r\nHost: {}\r\nContent-Length: 0\r\n\r\n", self.host);
        std::io::Write::write_all(&mut stream, request.as_bytes()).unwrap();
        assert!(std::io::read_to_string(stream).unwrap().contains(" 200 "));
    }
}

impl Drop for Moto {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

#[derive(Default)]
pub struct Stored {
    pub state: String,
    pub writes: usize,
    /// Becomes the state when the next lock is taken, as if someone had written just before.
    pub rival: Option<String>,
    /// Writes get an error, and land only at [`StateServer::recover`].
    pub holds_writes: bool,
    held: Option<String>,
    /// Requests with this method get an error.
    pub refused: Option<&'static str>,
}

/// The server of Terraform's `http` backend.
pub struct StateServer {
    server: Arc<Server>,
    pub stored: Arc<Mutex<Stored>>,
}

impl StateServer {
    pub fn start() -> Self {
        let started = Self { server: Arc::new(Server::http("127.0.0.1:0").unwrap()), stored: Arc::default() };
        let (server, stored) = (started.server.clone(), started.stored.clone());
        std::thread::spawn(move || {
            for mut request in server.incoming_requests() {
                let body = std::io::read_to_string(request.as_reader()).unwrap();
                let mut stored = stored.lock().unwrap();
                let is_held = stored.holds_writes && *request.method() == Method::Post;
                if is_held || stored.refused == Some(request.method().as_str()) {
                    stored.held = if is_held { Some(body) } else { stored.held.take() };
                    request.respond(Response::empty(408)).unwrap();
                    continue;
                }
                match request.method() {
                    Method::Post => (stored.state, stored.writes) = (body, stored.writes + 1),
                    method if method.as_str() == "LOCK" => {
                        stored.state = stored.rival.take().unwrap_or_else(|| stored.state.clone())
                    }
                    _ => {}
                }
                request.respond(Response::from_string(&stored.state)).unwrap();
            }
        });
        started
    }

    pub fn recover(&self) {
        let mut stored = self.stored.lock().unwrap();
        *stored = Stored { state: stored.held.take().unwrap(), ..Stored::default() };
    }

    pub fn backend(&self) -> String {
        let url = format!("\"http://{}/state\"", self.server.server_addr());
        format!(
            "terraform {{\n  backend \"http\" {{\n    address = {url}\n    lock_address = {url}\n    unlock_address = {url}\n  }}\n}}\n"
        )
    }
}

impl Drop for StateServer {
    fn drop(&mut self) {
        self.server.unblock();
    }
}
