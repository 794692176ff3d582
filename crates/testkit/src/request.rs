//! One HTTP request, signed or not, and its response.

use bytes::Bytes;
use http::{HeaderMap, HeaderName};
use http_body_util::{BodyExt, Full};
use hyper_util::rt::TokioIo;
use lakebinder_sigv4::{AccessKey, sha256_hex, sign};
use serde_json::Value;

use crate::xml::Element;
use crate::{ApiError, Credentials, MAX_WAIT, REGION};

const PAYLOAD_HASH: &str = "x-amz-content-sha256";

/// A request that is being put together. Its path is sent as it is written, so escape it yourself.
#[must_use]
pub struct Request {
    address: String,
    inner: http::Request<Bytes>,
    /// The credentials and the service to sign for.
    signer: Option<(Credentials, String)>,
}

impl Request {
    pub(crate) fn new(
        address: String,
        method: &str,
        path: &str,
        signer: Option<(Credentials, String)>,
    ) -> Self {
        let inner = http::Request::builder().method(method).uri(path).header("host", &address);
        Self { inner: inner.body(Bytes::new()).expect("a method and a path"), address, signer }
    }

    /// Sets a header, in place of any earlier one of that name.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        let name = HeaderName::try_from(name).expect("a header's name");
        self.inner.headers_mut().insert(name, value.try_into().expect("a header's value"));
        self
    }

    /// Sets the body.
    pub fn body(mut self, body: impl AsRef<[u8]>) -> Self {
        *self.inner.body_mut() = Bytes::copy_from_slice(body.as_ref());
        self
    }

    /// Sets a JSON body.
    pub fn json(self, body: &Value) -> Self {
        self.header("content-type", "application/json").body(body.to_string())
    }

    /// Sets a URL-encoded form as the body.
    pub fn form(self, fields: &[(impl AsRef<str>, impl AsRef<str>)]) -> Self {
        let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        self.header("content-type", "application/x-www-form-urlencoded").body(body)
    }

    /// Signs the request now, so that a test can alter it afterwards. Otherwise `send` signs it.
    pub fn signed(mut self) -> Self {
        let Some((Credentials { id, secret, token }, service)) = self.signer.take() else {
            return self;
        };
        let claimed = self.inner.headers().get(PAYLOAD_HASH).and_then(|it| it.to_str().ok());
        let hash = claimed.map_or_else(|| sha256_hex(self.inner.body()), str::to_owned);
        if service == "s3" {
            self = self.header(PAYLOAD_HASH, &hash);
        }
        if let Some(token) = token {
            self = self.header("x-amz-security-token", &token);
        }
        let (mut head, body) = self.inner.into_parts();
        sign(&mut head, &hash, &AccessKey { id, secret }, REGION, &service).expect("a usable key");
        Self { inner: http::Request::from_parts(head, body), ..self }
    }

    /// Sends the request on a connection of its own. It follows no redirect.
    pub fn send(self) -> Response {
        let mut request = self.signed();
        if request.inner.method() == "PUT" {
            // hyper leaves the length of an empty body out, and S3 requires it.
            let length = request.inner.body().len().to_string();
            request = request.header("content-length", &length);
        }
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let exchange = async { tokio::time::timeout(MAX_WAIT, request.exchange()).await };
        let answer = runtime.expect("a runtime").block_on(exchange);
        answer.expect("the server answers in time").expect("the server answers")
    }

    async fn exchange(self) -> Result<Response, Box<dyn std::error::Error>> {
        let stream = tokio::net::TcpStream::connect(&self.address).await?;
        stream.set_nodelay(true)?;
        let (mut sender, connection) =
            hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
        tokio::spawn(connection);
        let (head, body) = sender.send_request(self.inner.map(Full::new)).await?.into_parts();
        let body = body.collect().await?.to_bytes().into();
        Ok(Response { status: head.status.as_u16(), headers: head.headers, body })
    }
}

/// A whole response.
#[derive(Debug)]
pub struct Response {
    /// The HTTP status.
    pub status: u16,
    /// The body's bytes.
    pub body: Vec<u8>,
    headers: HeaderMap,
}

impl Response {
    /// A header's value, if the response has the header.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// The body as text.
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    /// The body as JSON. An empty body is null.
    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_slice(&self.body) {
            Ok(value) => value,
            Err(_) if self.body.is_empty() => Value::Null,
            Err(error) => panic!("{error} in {}", self.text()),
        }
    }

    /// The text of each XML element of this name, at any depth.
    pub fn xml(&self, name: &str) -> Vec<String> {
        Element::parse(&self.text()).texts_of(name)
    }

    /// The response itself. Panics unless its status is 2xx.
    #[track_caller]
    pub fn ok(self) -> Self {
        assert!(self.is_success(), "HTTP {}: {}", self.status, self.text());
        self
    }

    /// The error in the body, in the shape of any of the protocols. Panics if the status is 2xx.
    #[track_caller]
    pub fn error(&self) -> ApiError {
        assert!(!self.is_success(), "Expected an error, but got {}: {}", self.status, self.text());
        let json: Value = serde_json::from_slice(&self.body).unwrap_or_default();
        let find = |pointers: &[&str], element: &str| {
            let in_json = pointers.iter().find_map(|it| json.pointer(it)?.as_str());
            let in_xml = || self.body.starts_with(b"<").then(|| self.xml(element).pop())?;
            in_json.map(str::to_owned).or_else(in_xml)
        };
        let code = find(&["/__type", "/error/type"], "Code");
        let code = code.or(self.header("x-amzn-errortype").map(str::to_owned));
        let message = find(&["/Message", "/message", "/error/message"], "Message");
        ApiError {
            status: self.status,
            code: code.unwrap_or_default(),
            message: message.unwrap_or_else(|| self.text()),
        }
    }

    pub(crate) fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }
}
