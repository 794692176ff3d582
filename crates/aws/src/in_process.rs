//! The same operations without HTTP, for stacks and the console.

use std::time::Instant;

use lakebinder_catalog::Called;
use lakebinder_model::{Caller, Error, ErrorKind, RequestContext, Result, new_request_id};
use lakebinder_stacks::Api;
use serde_json::Value;

use crate::error::Code;
use crate::operations::Backend;
use crate::service::Service;
use crate::{Door, parameters};

impl Door {
    pub fn api(&self) -> std::sync::Arc<dyn Api + Send + Sync> {
        self.backend.clone()
    }
}

impl Api for Backend {
    fn call(&self, caller: &Caller, service: &str, name: &str, request: &Value) -> Result<Value> {
        let found = Service::named(service).and_then(|it| Some((it, it.operation_named(name)?)));
        let (service, operation) = found.ok_or_else(|| Error::unsupported(name))?;
        let (body, started) = (request.to_string().into_bytes(), Instant::now());
        let request = RequestContext {
            id: new_request_id(),
            service: service.name().into(),
            operation: name.into(),
            parameters: parameters::of_json(&body),
            ..caller.request.clone()
        };
        let caller = Caller {
            actions: operation.actions,
            request,
            trace: Default::default(),
            ..caller.clone()
        };
        let outcome = (operation.run)(self, &caller, &body);
        self.note_call(
            Called::By(caller),
            outcome.as_ref().err().map(|it| it.for_audit(service)),
            started.elapsed(),
        );
        if let Some(cause) = outcome.as_ref().err().and_then(|it| it.detail.as_deref()) {
            tracing::error!(operation = name, cause, "request");
        }
        let reply = outcome.map_err(|error| match error.code {
            Code::Catalog(kind) => Error::new(kind, error.message),
            _ => Error::new(ErrorKind::InvalidInput, error.message),
        })?;
        Ok(serde_json::from_slice(&reply).unwrap_or_default())
    }
}
