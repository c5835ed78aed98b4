//! One unary gRPC call on a connection of its own. Nothing is held between calls.

use std::fmt;

use bothy_daemon::describe;
use bothy_wire::{Encoding, Message};
use bytes::Bytes;
use http::{HeaderMap, Request};
use http_body_util::{BodyExt, Full, Limited};
use hyper::client::conn::http2;
use hyper_util::rt::{TokioExecutor, TokioIo};
use percent_encoding::percent_decode;
use tokio::io::{AsyncRead, AsyncWrite};

use crate::brief;

/// kubelet's limit.
const MAX_ANSWER: usize = 16 << 20;
pub const INVALID_ARGUMENT: u32 = 3;
pub const NOT_FOUND: u32 = 5;
pub const UNIMPLEMENTED: u32 = 12;

/// One type for every kind of socket, so that the clients are compiled once.
pub type Socket = Box<dyn Stream>;
pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

#[derive(Debug)]
pub struct Fault {
    /// gRPC's status, if the server gave one.
    pub code: Option<u32>,
    pub message: String,
}

impl Fault {
    pub fn silent(message: String) -> Self {
        Self { code: None, message }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.message)
    }
}

pub fn blank() -> Message {
    Message::new(Encoding::Protobuf, Bytes::new())
}

/// Dropping the future cancels the call.
pub async fn call(
    socket: Socket,
    method: &str,
    headers: &[(&str, &str)],
    message: Message,
) -> Result<Message, Fault> {
    let broken = |error: &(dyn std::error::Error + 'static)| Fault::silent(describe(error));
    let message = message.into_bytes();
    let frame = [&[0][..], &(message.len() as u32).to_be_bytes(), &message].concat();
    let mut request = Request::post(format!("http://localhost/{method}"));
    for (name, value) in
        [("content-type", "application/grpc"), ("te", "trailers")].iter().chain(headers)
    {
        request = request.header(*name, *value);
    }
    let request = request.body(Full::new(Bytes::from(frame))).map_err(|it| broken(&it))?;
    let handshake = http2::handshake(TokioExecutor::new(), TokioIo::new(socket));
    let (mut sender, driver) = handshake.await.map_err(|it| broken(&it))?;
    // It ends with the sender and the call.
    tokio::spawn(driver);
    let (head, body) = sender.send_request(request).await.map_err(|it| broken(&it))?.into_parts();
    let body = Limited::new(body, MAX_ANSWER).collect().await.map_err(|it| broken(&*it))?;
    // A failure may come with no body, and then has its status among the headers.
    status(body.trailers().unwrap_or(&head.headers))?;
    unframe(&body.to_bytes())
}

pub fn unframe(body: &Bytes) -> Result<Message, Fault> {
    match body.split_first_chunk() {
        Some((&[0, a, b, c, d], rest))
            if u32::from_be_bytes([a, b, c, d]) as usize == rest.len() =>
        {
            Ok(Message::new(Encoding::Protobuf, body.slice_ref(rest)))
        }
        _ => Err(Fault::silent("the answer is not one gRPC message".into())),
    }
}

pub fn status(headers: &HeaderMap) -> Result<(), Fault> {
    let code = headers.get("grpc-status").and_then(|code| code.to_str().ok()?.parse().ok());
    let message = match (code, headers.get("grpc-message")) {
        (Some(0), _) => return Ok(()),
        (None, _) => "the answer is not gRPC".into(),
        (Some(code), None) => format!("gRPC status {code}"),
        (_, Some(message)) => brief(&percent_decode(message.as_bytes()).decode_utf8_lossy()),
    };
    Err(Fault { code, message })
}
