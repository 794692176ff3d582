//! The end of a request: its reply, its line in the log, and its record in the audit.

use std::net::SocketAddr;
use std::time::Instant;

use axum::body::Body;
use http::header::CONTENT_TYPE;
use http::request::Parts;
use http::{HeaderValue, Response, StatusCode};
use lakebinder_catalog::{Called, Catalog};
use lakebinder_model::{
    CallFailure, Caller, Error, RequestContext, Touched, excerpt, new_request_id,
};

use crate::error::AwsError;
use crate::parameters;
use crate::service::Service;
use crate::sigv4::header;

/// What is known of a request so far.
pub(crate) struct Exchange<'a> {
    id: String,
    peer: SocketAddr,
    head: &'a Parts,
    started: Instant,
    /// Whose words the reply is in.
    pub service: Service,
    pub operation: &'static str,
    /// Once it has signed in.
    pub caller: Option<Caller>,
}

impl AwsError {
    pub fn for_audit(&self, service: Service) -> CallFailure {
        let (code, status) = self.code.name_and_status(service);
        let is_denial = code.starts_with("AccessDenied")
            || (service == Service::Iceberg && status == StatusCode::FORBIDDEN);
        CallFailure { code: code.into(), message: is_denial.then(|| self.message.clone()) }
    }
}

/// A batch of Lake Formation's succeeds even if its entries fail, so each of those has a record of its own.
pub(crate) fn note_failed_entry(
    catalog: &Catalog,
    caller: &Caller,
    entry: &impl serde::Serialize,
    touched: Vec<Touched>,
    error: &Error,
) {
    let mut caller = caller.clone();
    caller.request.parameters =
        serde_json::to_vec(entry).ok().and_then(|it| parameters::of_json(&it));
    let action = format!("lakeformation:{}", caller.request.operation.trim_start_matches("Batch"));
    let failure = AwsError::from(error.clone()).for_audit(Service::LakeFormation);
    catalog.note_failure(&caller, &action, touched, failure);
}

impl<'a> Exchange<'a> {
    pub fn new(head: &'a Parts, peer: SocketAddr) -> Self {
        let is_form = header(&head.headers, "content-type")
            .is_some_and(|kind| kind.starts_with("application/x-www-form"));
        let service = if is_form { Service::Sts } else { Service::Glue };
        Self {
            id: new_request_id(),
            peer,
            head,
            started: Instant::now(),
            service,
            operation: "-",
            caller: None,
        }
    }

    pub fn request(&self) -> RequestContext {
        RequestContext {
            id: self.id.clone(),
            service: self.service.name().into(),
            operation: self.operation.into(),
            access_key_id: None,
            source_address: Some(self.peer.ip()),
            user_agent: header(&self.head.headers, "user-agent").map(excerpt),
            parameters: None,
        }
    }

    pub fn succeed(mut self, catalog: &Catalog, status: StatusCode, reply: Body) -> Response<Body> {
        let (request_id, micros) = (self.id.as_str(), self.started.elapsed().as_micros() as u64);
        tracing::info!(request_id, peer = %self.peer, operation = self.operation, status = status.as_u16(), micros, "request");
        self.note(catalog, None);
        self.respond(status, reply)
    }

    /// The message stays out of the log, because it may quote what the caller sent.
    pub fn fail(mut self, catalog: &Catalog, failure: &AwsError) -> Response<Body> {
        let (request_id, micros) = (self.id.as_str(), self.started.elapsed().as_micros() as u64);
        let (error, code) = failure.code.name_and_status(self.service);
        let (peer, operation, status) =
            (tracing::field::display(self.peer), self.operation, code.as_u16());
        match failure.detail.as_deref() {
            Some(cause) => tracing::error!(
                request_id, peer, operation, status, micros, error, cause, "request"
            ),
            None => tracing::info!(request_id, peer, operation, status, micros, error, "request"),
        }
        let body = failure.body(self.service, request_id);
        self.note(catalog, Some(failure.for_audit(self.service)));
        let mut response = self.respond(code, body.into());
        response.headers_mut().insert("x-amzn-errortype", HeaderValue::from_static(error));
        response
    }

    fn note(&mut self, catalog: &Catalog, failure: Option<CallFailure>) {
        let called =
            self.caller.take().map_or_else(|| Called::Anonymously(self.request()), Called::By);
        catalog.note_call(called, failure, self.started.elapsed());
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
