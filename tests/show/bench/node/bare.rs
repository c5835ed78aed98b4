//! An HTTP client for what is timed. It blocks, and does so little that the time is the hub's.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use anyhow::{Context, Result, ensure};
use bothy_tests::{HubProcess, PATIENCE, PROTOBUF};

/// A connection to a hub's plain port.
pub struct Bare {
    socket: BufReader<TcpStream>,
    /// Kept between answers, so that none waits for fresh pages.
    body: Vec<u8>,
}

impl Bare {
    pub fn connect() -> Result<Self> {
        let socket = TcpStream::connect(HubProcess::ADDRESS)?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(PATIENCE))?;
        Ok(Self { socket: BufReader::with_capacity(64 << 10, socket), body: Vec::new() })
    }

    /// The body of a 200.
    pub fn get(&mut self, client: &str, path: &str) -> Result<&[u8]> {
        let host = HubProcess::ADDRESS;
        let request = format!(
            "GET {path} HTTP/1.1\r\nhost: {host}\r\naccept: {PROTOBUF},application/json\r\nuser-agent: {client}/v1.34.3\r\n\r\n"
        );
        self.socket.get_mut().write_all(request.as_bytes())?;
        let (status, mut length) = (self.line()?, None);
        while let Some((name, value)) = self.line()?.split_once(": ") {
            if name.eq_ignore_ascii_case("content-length") {
                length = Some(value.parse()?);
            }
        }
        let end = match length {
            Some(length) => self.fill(0, length)?,
            None => self.chunks()?,
        };
        ensure!(status.starts_with("HTTP/1.1 200"), "{path}: {status}");
        Ok(&self.body[..end])
    }

    fn chunks(&mut self) -> Result<usize> {
        let mut end = 0;
        loop {
            let length = usize::from_str_radix(&self.line()?, 16).context("a chunk's length")?;
            end = self.fill(end, length)?;
            self.line()?;
            if length == 0 {
                return Ok(end);
            }
        }
    }

    /// Reads `length` bytes of the body to `start`, and returns where they end.
    fn fill(&mut self, start: usize, length: usize) -> Result<usize> {
        let end = start + length;
        if end > self.body.len() {
            self.body.resize(end, 0);
        }
        self.socket.read_exact(&mut self.body[start..end])?;
        Ok(end)
    }

    fn line(&mut self) -> Result<String> {
        let mut line = String::new();
        ensure!(self.socket.read_line(&mut line)? > 0, "the hub has closed the connection");
        line.truncate(line.len().saturating_sub(2));
        Ok(line)
    }
}
