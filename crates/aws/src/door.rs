//! One HTTP request, from its head to its reply and its line in the log.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::Body;
use http::header::CONTENT_TYPE;
use http::request::Parts;
use http::{HeaderValue, Request, Response, StatusCode};
use lakebinder_crawler::Databases;
use lakebinder_iceberg::Iceberg;
use lakebinder_model::{Caller, Principal, RequestContext, excerpt};
use lakebinder_sql::Engine;

use crate::body::{Budget, Held, drain};
use crate::error::{AwsError, Code};
use crate::iceberg::{self, Tokens};
use crate::operations::{Backend, Cost, Operation};
use crate::service::Service;
use crate::sign_in::SignIn;
use crate::sigv4::{Authorization, header};
use crate::workers::Workers;
use crate::{AccessKey, AuthMode};

const READ_THREADS: usize = 8;
/// Writers mostly wait for a sync, and the more that wait, the more share one.
const WRITE_THREADS: usize = 16;
const OUTBOUND_THREADS: usize = 8;
/// They mostly wait for the lake's store.
const FILE_THREADS: usize = 32;
/// A larger request is worth a thread of its own, however little it asks for.
const MOST_INLINE_BYTES: usize = 4096;

pub struct DoorSettings {
    pub auth: AuthMode,
    pub root_key: AccessKey,
    /// Whether requests arrive over TLS.
    pub is_encrypted: bool,
    /// How many reads, and how many writes, may wait for a thread.
    pub queue_length: usize,
    /// How long a request's body may take to arrive.
    pub body_timeout: Duration,
    /// Where `TestConnection` may connect.
    pub databases: Databases,
}

pub struct Door {
    pub(crate) backend: Arc<Backend>,
    pub(crate) sign_in: SignIn,
    pub(crate) tokens: Tokens,
    pub(crate) requests: Budget,
    pub(crate) replies: Budget,
    pub(crate) reads: Workers,
    writes: Workers,
    outbound: Workers,
    files: Workers,
    pub(crate) body_timeout: Duration,
    is_encrypted: bool,
}

/// What is known of a request so far.
pub(crate) struct Exchange {
    id: String,
    peer: SocketAddr,
    /// Whose words the reply is in.
    service: Service,
    pub operation: &'static str,
}

impl Door {
    pub fn new(
        iceberg: Iceberg,
        sql: Arc<Engine>,
        settings: DoorSettings,
    ) -> std::io::Result<Self> {
        let sign_in = SignIn::new(settings.auth, settings.root_key, Arc::clone(&iceberg.catalog));
        Ok(Self {
            backend: Arc::new(Backend { iceberg, sql, databases: settings.databases }),
            sign_in,
            tokens: Tokens::default(),
            requests: Budget::default(),
            replies: Budget::default(),
            reads: Workers::new("read", READ_THREADS, settings.queue_length)?,
            writes: Workers::new("write", WRITE_THREADS, settings.queue_length)?,
            outbound: Workers::new("outbound", OUTBOUND_THREADS, settings.queue_length)?,
            files: Workers::new("files", FILE_THREADS, settings.queue_length)?,
            body_timeout: settings.body_timeout,
            is_encrypted: settings.is_encrypted,
        })
    }

    pub async fn handle(&self, request: Request<Body>, peer: SocketAddr) -> Response<Body> {
        let started = Instant::now();
        let (head, mut body) = request.into_parts();
        let is_form = header(&head.headers, "content-type")
            .is_some_and(|kind| kind.starts_with("application/x-www-form"));
        let mut exchange = Exchange {
            id: uuid::Builder::from_random_bytes(fastrand::u128(..).to_le_bytes())
                .into_uuid()
                .to_string(),
            peer,
            service: if is_form { Service::Sts } else { Service::Glue },
            operation: "-",
        };
        match self.answer(&mut exchange, &head, &mut body).await {
            Ok(reply) => exchange.succeed(reply, started),
            Err(error) => {
                if error.code != Code::RequestTimeout {
                    drain(body, self.body_timeout);
                }
                exchange.fail(&error, started)
            }
        }
    }

    async fn answer(
        &self,
        exchange: &mut Exchange,
        head: &Parts,
        body: &mut Body,
    ) -> Result<Held, AwsError> {
        if let Some(path) = iceberg::path_of(head) {
            exchange.service = Service::Iceberg;
            return self.answer_iceberg(exchange, (head, path), body).await;
        }
        let authorization = Authorization::parse(&head.headers)?;
        let Some(service) = Service::named(authorization.service).map(|it| it.as_called(head))
        else {
            // An S3 client reads an error only in XML.
            if authorization.service == "s3" {
                exchange.service = Service::Sts;
            }
            return Err(Code::UnknownOperation.because(format!(
                "The service '{}' is not implemented by lakebinder.",
                excerpt(authorization.service)
            )));
        };
        exchange.service = service;
        let claim = self.sign_in.claim(&authorization, head, &self.reads).await?;
        let mut body = self.requests.read(body, self.body_timeout).await?;
        let principal = self.sign_in.prove(claim, &authorization, head, body.as_ref())?;
        if let Some(whole) = service.with_members_of_url(head, body.as_ref())? {
            body = self.requests.hold(whole);
        }

        let operation = service.operation(head, body.as_ref())?;
        exchange.operation = operation.name;
        let signer = (authorization.service, Some(authorization.access_key_id));
        let caller = self.caller(exchange, head, signer, principal, operation.actions);
        if let Some(id) = crate::athena::polled_query(operation, body.as_ref()) {
            self.backend.sql.wait_if_young(&id).await;
        }
        self.run(operation, caller, body).await
    }

    pub(crate) fn caller(
        &self,
        exchange: &Exchange,
        head: &Parts,
        (service, access_key_id): (&str, Option<&str>),
        principal: Principal,
        actions: &'static [&'static str],
    ) -> Caller {
        let request = RequestContext {
            id: exchange.id.clone(),
            service: service.to_owned(),
            operation: exchange.operation.to_owned(),
            access_key_id: access_key_id.map(excerpt),
            source_address: Some(exchange.peer.ip()),
            user_agent: header(&head.headers, "user-agent").map(excerpt),
        };
        Caller { principal, actions, is_encrypted: self.is_encrypted, request }
    }

    pub(crate) fn workers_for(&self, cost: Cost) -> &Workers {
        match cost {
            Cost::Lookup | Cost::Read => &self.reads,
            Cost::Write => &self.writes,
            Cost::Outbound => &self.outbound,
            Cost::Files => &self.files,
        }
    }

    async fn run(
        &self,
        operation: &'static Operation,
        caller: Caller,
        body: Held,
    ) -> Result<Held, AwsError> {
        // Handing a lookup in SQLite to another thread would take longer than doing it.
        let is_inline = operation.cost == Cost::Lookup
            && self.backend.is_embedded()
            && body.as_ref().len() <= MOST_INLINE_BYTES;
        let (backend, budget) = (Arc::clone(&self.backend), self.replies.clone());
        let cost = if crate::glue::writes_files(operation, body.as_ref()) {
            Cost::Files
        } else {
            operation.cost
        };
        let call = move || {
            // A write's reply is small.
            if operation.cost != Cost::Write {
                budget.check()?;
            }
            Ok(budget.hold((operation.run)(&backend, &caller, body.as_ref())?))
        };
        if is_inline { call() } else { self.workers_for(cost).run(call).await }
    }
}

impl Exchange {
    fn succeed(self, reply: Held, started: Instant) -> Response<Body> {
        let (request_id, micros) = (self.id.as_str(), started.elapsed().as_micros() as u64);
        let is_empty = self.service == Service::Iceberg && reply.as_ref().is_empty();
        let status = if is_empty { StatusCode::NO_CONTENT } else { StatusCode::OK };
        tracing::info!(request_id, peer = %self.peer, operation = self.operation, status = status.as_u16(), micros, "request");
        self.respond(status, reply.into())
    }

    /// The message stays out of the log, because it may quote what the caller sent.
    fn fail(self, failure: &AwsError, started: Instant) -> Response<Body> {
        let (request_id, micros) = (self.id.as_str(), started.elapsed().as_micros() as u64);
        let (error, status) = failure.code.name_and_status(self.service);
        let (peer, operation) = (tracing::field::display(self.peer), self.operation);
        match failure.detail.as_deref() {
            Some(cause) => tracing::error!(
                request_id,
                peer,
                operation,
                status = status.as_u16(),
                micros,
                error,
                cause,
                "request"
            ),
            None => tracing::info!(
                request_id,
                peer,
                operation,
                status = status.as_u16(),
                micros,
                error,
                "request"
            ),
        }
        let body = failure.body(self.service, request_id);
        let mut response = self.respond(status, body.into());
        response.headers_mut().insert("x-amzn-errortype", HeaderValue::from_static(error));
        response
    }

    fn respond(self, status: StatusCode, body: Body) -> Response<Body> {
        let mut response = Response::new(body);
        *response.status_mut() = status;
        response
            .headers_mut()
            .insert(CONTENT_TYPE, HeaderValue::from_static(self.service.content_type()));
        if let Ok(id) = HeaderValue::try_from(self.id) {
            response.headers_mut().insert("x-amzn-requestid", id);
        }
        response
    }
}
