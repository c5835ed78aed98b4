//! An HTTP/1.1 client that does only what it is told: no retries, no redirects, no decompression.

use std::net::IpAddr;
use std::os::unix::fs::fchown;
use std::pin::Pin;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result};
use bytes::Bytes;
use http::{HeaderMap, HeaderName, Uri};
use http_body_util::Full;
use hyper::client::conn::http1::{self, SendRequest};
use hyper_util::rt::TokioIo;
use rustls::ClientConfig;
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpSocket, TcpStream};
use tokio::time::timeout;
use tokio_rustls::TlsConnector;

use crate::{PATIENCE, Reply, Stream, Watch};

/// The media type of JSON.
pub const JSON: &str = "application/json";
/// The media type of Kubernetes' protobuf.
pub const PROTOBUF: &str = "application/vnd.kubernetes.protobuf";

type Connection = SendRequest<Full<Bytes>>;

/// A client of an API server, or of one of the agent's ports. Each request has a connection to itself.
#[derive(Clone)]
pub struct Api {
    url: Uri,
    tls: Option<Arc<ClientConfig>>,
    headers: HeaderMap,
    idle: Option<Arc<Mutex<Vec<Connection>>>>,
    uid: Option<u32>,
    source: Option<IpAddr>,
}

impl Api {
    pub(crate) fn new(url: &str, tls: Option<Arc<ClientConfig>>) -> Self {
        let api = Self {
            url: url.parse().unwrap(),
            tls,
            headers: HeaderMap::new(),
            idle: None,
            uid: None,
            source: None,
        };
        api.with_header("user-agent", "bothy-tests")
    }

    pub(crate) fn tls(&self) -> Option<&ClientConfig> {
        self.tls.as_deref()
    }

    /// A client of an `http://` URL.
    pub fn plain(url: &str) -> Self {
        Self::new(url, None)
    }

    /// The same identity at another URL, a [`Link`](crate::Link) for example.
    pub fn at(&self, url: &str) -> Self {
        Self { url: url.parse().unwrap(), idle: None, ..self.clone() }
    }

    /// The same client, with this header on every request.
    pub fn with_header(&self, name: &str, value: &str) -> Self {
        let mut api = self.clone();
        api.headers.insert(HeaderName::try_from(name).unwrap(), value.parse().unwrap());
        api
    }

    /// The same client, with sockets that belong to another local user. It needs root, and IPv4.
    pub fn as_user(&self, uid: u32) -> Self {
        Self { uid: Some(uid), idle: None, ..self.clone() }
    }

    /// The same client, from another IPv4 address of loopback.
    pub fn with_source(&self, address: impl Into<IpAddr>) -> Self {
        Self { source: Some(address.into()), idle: None, ..self.clone() }
    }

    /// The same client, reusing its connections: for thousands of requests to a server that stays up.
    pub fn keep_alive(&self) -> Self {
        Self { idle: Some(Arc::default()), ..self.clone() }
    }

    /// Begins any request. `path` includes the query.
    pub fn request(&self, method: &str, path: &str) -> Request {
        Request { api: self.clone(), method: method.into(), path: path.into(), body: Bytes::new() }
    }

    /// An object or a list.
    pub async fn get(&self, path: &str) -> Value {
        self.request("GET", path).value().await
    }

    /// An object or a list, or why not.
    pub async fn try_get(&self, path: &str) -> Result<Value> {
        Ok(self.request("GET", path).try_send().await?.success()?.json())
    }

    /// The status code of a GET.
    pub async fn status(&self, path: &str) -> u16 {
        self.request("GET", path).send().await.status
    }

    /// The sum of the series of `/metrics` that match `name` or `name{label="value",...}`, if there are any.
    pub async fn metric(&self, selector: &str) -> Option<f64> {
        let page = self.request("GET", "/metrics").send().await;
        crate::agent::sum(&page.success().unwrap().text(), selector)
    }

    /// POSTs an object to its collection.
    pub async fn create(&self, path: &str, object: Value) -> Value {
        self.request("POST", path).json(&object).value().await
    }

    /// Sends a JSON merge patch.
    pub async fn patch(&self, path: &str, patch: Value) -> Value {
        self.request("PATCH", path)
            .json(&patch)
            .header("content-type", "application/merge-patch+json")
            .value()
            .await
    }

    /// Applies an object at its own path, server-side and forced.
    pub async fn apply(&self, path: &str, object: Value) -> Value {
        let request = self.request("PATCH", &format!("{path}?fieldManager=bothy-tests&force=true"));
        request.json(&object).header("content-type", "application/apply-patch+yaml").value().await
    }

    /// Deletes an object or a collection.
    pub async fn delete(&self, path: &str) -> Value {
        self.request("DELETE", path).value().await
    }

    /// Opens a JSON watch, adding `watch=true` to the query. The answer must be 200.
    pub async fn watch(&self, path: &str) -> Watch {
        let separator = if path.contains('?') { '&' } else { '?' };
        let stream = self.request("GET", &format!("{path}{separator}watch=true")).stream().await;
        if stream.status != 200 {
            panic!("watching {path}: {:?}", stream.finish().await);
        }
        Watch::new(stream)
    }

    async fn connect(&self) -> Result<Connection> {
        if let Some(mut connection) = self.idle.as_ref().and_then(|idle| idle.lock().unwrap().pop())
            && connection.ready().await.is_ok()
        {
            return Ok(connection);
        }
        let host = self.url.host().unwrap().trim_matches(['[', ']']);
        let tcp = self.dial(host, self.url.port_u16().unwrap()).await?;
        tcp.set_nodelay(true)?;
        match &self.tls {
            Some(tls) => {
                handshake(
                    TlsConnector::from(tls.clone())
                        .connect(host.to_owned().try_into()?, tcp)
                        .await?,
                )
                .await
            }
            None => handshake(tcp).await,
        }
    }

    async fn dial(&self, host: &str, port: u16) -> Result<TcpStream> {
        if self.uid.is_none() && self.source.is_none() {
            return Ok(TcpStream::connect((host, port)).await?);
        }
        let socket = TcpSocket::new_v4()?;
        fchown(&socket, self.uid, None)?;
        if let Some(source) = self.source {
            socket.bind((source, 0).into())?;
        }
        Ok(socket.connect((host.parse::<IpAddr>()?, port).into()).await?)
    }
}

async fn handshake(io: impl AsyncRead + AsyncWrite + Send + Unpin + 'static) -> Result<Connection> {
    let (connection, driver) = http1::handshake(TokioIo::new(io)).await?;
    tokio::spawn(driver);
    Ok(connection)
}

/// A request that has not been sent yet.
#[must_use]
pub struct Request {
    api: Api,
    method: String,
    path: String,
    body: Bytes,
}

impl Request {
    /// Sets a header, replacing any earlier value.
    pub fn header(self, name: &str, value: &str) -> Self {
        Self { api: self.api.with_header(name, value), ..self }
    }

    /// Sets the body.
    pub fn body(self, body: impl Into<Bytes>) -> Self {
        Self { body: body.into(), ..self }
    }

    /// Sets a JSON body and its content type.
    pub fn json(self, body: &Value) -> Self {
        self.header("content-type", JSON).body(body.to_string())
    }

    /// The whole answer, whatever its status.
    pub async fn send(self) -> Reply {
        self.try_send().await.unwrap_or_else(|error| panic!("{error:#}"))
    }

    /// The whole answer, or why none came.
    pub async fn try_send(self) -> Result<Reply> {
        self.bounded(Box::pin(async {
            let (connection, stream) = self.open().await?;
            let reply = stream.finish().await?;
            if let Some(idle) = &self.api.idle {
                idle.lock().unwrap().push(connection);
            }
            Ok(reply)
        }))
        .await
    }

    /// The answer as soon as its head has come.
    pub async fn stream(self) -> Stream {
        self.try_stream().await.unwrap_or_else(|error| panic!("{error:#}"))
    }

    /// The answer as soon as its head has come, or why none came.
    pub async fn try_stream(self) -> Result<Stream> {
        Ok(self.bounded(Box::pin(self.open())).await?.1)
    }

    async fn value(self) -> Value {
        let what = format!("{} {}", self.method, self.path);
        self.send().await.success().unwrap_or_else(|error| panic!("{what}: {error}")).json()
    }

    /// Boxed, since a debug build gives each await of a test its own room on the stack.
    async fn bounded<T>(&self, exchange: Pin<Box<impl Future<Output = Result<T>>>>) -> Result<T> {
        let result = timeout(PATIENCE, exchange).await.context("no answer").flatten();
        result.with_context(|| format!("{} {}", self.method, self.path))
    }

    async fn open(&self) -> Result<(Connection, Stream)> {
        let mut request = http::Request::builder()
            .method(self.method.as_str())
            .uri(&self.path)
            .header("host", self.api.url.authority().unwrap().as_str())
            .body(Full::new(self.body.clone()))?;
        request.headers_mut().extend(self.api.headers.clone());
        // Boxed, since every future that makes a request would otherwise be as large, and tests would overflow their stacks.
        let mut connection = Box::pin(self.api.connect()).await?;
        let response = connection.send_request(request).await?;
        Ok((connection, Stream::new(response)))
    }
}
