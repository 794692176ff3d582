//! One HTTP request, from its head to its reply.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use http::request::Parts;
use http::{Request, Response, StatusCode};
use lakebinder_athena::Athena;
use lakebinder_catalog::Keyring;
use lakebinder_crawler::Databases;
use lakebinder_iceberg::Iceberg;
use lakebinder_model::{Caller, Principal, RequestContext, excerpt};

use crate::body::{Budget, Held, drain};
use crate::error::{AwsError, Code};
use crate::exchange::Exchange;
use crate::iceberg::{self, Tokens};
use crate::operations::{Backend, Cost, Operation};
use crate::parameters;
use crate::service::Service;
use crate::sign_in::SignIn;
use crate::sigv4::authorization;
use crate::workers::Workers;

const READ_THREADS: usize = 8;
/// Writers mostly wait for a sync, and the more that wait, the more share one.
const WRITE_THREADS: usize = 16;
const OUTBOUND_THREADS: usize = 8;
/// They mostly wait for the lake's store.
const FILE_THREADS: usize = 32;
/// A larger request is worth a thread of its own, however little it asks for.
const MOST_INLINE_BYTES: usize = 4096;

pub struct DoorSettings {
    pub keyring: Arc<Keyring>,
    /// Whether requests arrive over TLS.
    pub is_encrypted: bool,
    /// How many reads, and how many writes, may wait for a thread.
    pub queue_length: usize,
    /// How long a request's body may take to arrive.
    pub body_timeout: Duration,
    /// Where `TestConnection` may connect.
    pub databases: Databases,
    /// Where the catalog's part of a backup waits until it is sent.
    pub temporary_folder: PathBuf,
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
    pub(crate) temporary_folder: PathBuf,
    is_encrypted: bool,
}

impl Door {
    pub fn new(
        iceberg: Iceberg,
        sql: Arc<Athena>,
        settings: DoorSettings,
    ) -> std::io::Result<Self> {
        let sign_in = SignIn::new(settings.keyring);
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
            temporary_folder: settings.temporary_folder,
            is_encrypted: settings.is_encrypted,
        })
    }

    pub async fn handle(&self, request: Request<Body>, peer: SocketAddr) -> Response<Body> {
        let (head, mut body) = request.into_parts();
        let mut exchange = Exchange::new(&head, peer);
        match self.answer(&mut exchange, &head, &mut body).await {
            Ok((status, reply)) => exchange.succeed(&self.backend, status, reply),
            Err(error) => {
                if error.code != Code::RequestTimeout {
                    drain(body, self.body_timeout);
                }
                exchange.fail(&self.backend, &error)
            }
        }
    }

    /// How many calls are running or waiting in each.
    pub fn queue_lengths(&self) -> [(&'static str, usize); 4] {
        [
            ("reads", &self.reads),
            ("writes", &self.writes),
            ("outbound", &self.outbound),
            ("files", &self.files),
        ]
        .map(|(name, workers)| (name, workers.length()))
    }

    async fn answer(
        &self,
        exchange: &mut Exchange<'_>,
        head: &Parts,
        body: &mut Body,
    ) -> Result<(StatusCode, Body), AwsError> {
        if let Some(path) = iceberg::path_of(head) {
            exchange.service = Service::Iceberg;
            let reply = Box::pin(self.answer_iceberg(exchange, (head, path), body)).await?;
            return Ok((
                if reply.as_ref().is_empty() { StatusCode::NO_CONTENT } else { StatusCode::OK },
                reply.into(),
            ));
        }
        let authorization = authorization(&head.headers)?;
        let Some(service) = Service::named(authorization.service).map(|it| it.as_called(head))
        else {
            return Err(Code::UnknownOperation.because(format!(
                "The service '{}' is not implemented by lakebinder.",
                excerpt(authorization.service)
            )));
        };
        exchange.service = service;
        // So that the audit can say what a caller tried who does not get in.
        exchange.operation = service.operation(head, &[]).map_or("-", |it| it.name);
        let claim = self.sign_in.claim(&authorization, head, &self.reads).await?;
        let mut body = self.requests.read(body, self.body_timeout).await?;
        let principal = self.sign_in.prove(claim, &authorization, head, body.as_ref())?;
        if let Some(whole) = service.with_members_of_url(head, body.as_ref())? {
            body = self.requests.hold(whole);
        }

        let operation = service.operation(head, body.as_ref())?;
        exchange.operation = operation.name;
        let parameters = if service.is_query() { parameters::of_form } else { parameters::of_json }(
            body.as_ref(),
        );
        let caller = self.caller(
            exchange,
            (principal, Some(authorization.access_key_id)),
            operation.actions,
            parameters,
        );
        if let Some(id) = crate::athena::polled_query(operation, body.as_ref()) {
            self.backend.sql.wait_if_young(&id).await;
        }
        if operation.name == "CreateBackup" {
            let request = crate::wire::Json::parse(body.as_ref())?;
            self.run(operation, caller.clone(), body).await?;
            return Ok((StatusCode::OK, Box::pin(self.backup(caller, request)).await?));
        }
        Ok((StatusCode::OK, self.run(operation, caller, body).await?.into()))
    }

    pub(crate) fn caller(
        &self,
        exchange: &mut Exchange<'_>,
        (principal, access_key_id): (Principal, Option<&str>),
        actions: &'static [&'static str],
        parameters: Option<String>,
    ) -> Caller {
        let request = RequestContext {
            access_key_id: access_key_id.map(excerpt),
            parameters,
            ..exchange.request()
        };
        let caller = Caller {
            principal,
            actions,
            is_encrypted: self.is_encrypted,
            request,
            trace: Arc::default(),
        };
        exchange.caller.insert(caller).clone()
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
