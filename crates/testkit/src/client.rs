//! Calls the server's AWS APIs as one principal.

use serde_json::Value;

use crate::server::Address;
use crate::xml::Element;
use crate::{ApiError, Request};

/// An access key, with a session token if it is temporary.
#[derive(Clone)]
pub struct Credentials {
    /// The access key id.
    pub id: String,
    /// The secret access key.
    pub secret: String,
    /// The session token.
    pub token: Option<String>,
}

/// Root, a user or a role. Each of its requests is signed with SigV4.
#[derive(Clone)]
pub struct Client {
    /// The principal's ARN, as a grant names it.
    pub arn: String,
    /// What the client signs with.
    pub credentials: Credentials,
    pub(crate) address: Address,
    pub(crate) database: Option<String>,
}

impl Client {
    /// Calls an operation such as `glue:GetTable`, and returns its output. Panics if it is refused.
    #[track_caller]
    pub fn call(&self, operation: &str, input: &Value) -> Value {
        match self.try_call(operation, input) {
            Ok(output) => output,
            Err(error) => panic!("{operation} {input} failed with {error}"),
        }
    }

    /// Calls an operation of `glue`, `lakeformation`, `athena`, `lakebinder`, `iam`, `sts` or
    /// `cloudformation`. The last three take forms and answer in XML, which are translated from and
    /// to JSON here. In their output, every scalar is a string, and so is an empty list.
    pub fn try_call(&self, operation: &str, input: &Value) -> Result<Value, ApiError> {
        let response = self.api_request(operation, input).send();
        if !response.is_success() {
            return Err(response.error());
        } else if !response.body.starts_with(b"<") {
            return Ok(response.json());
        }
        let name = operation.rsplit(':').next().unwrap_or_default();
        let mut document = Element::parse(&response.text()).to_json();
        Ok(document[format!("{name}Response")][format!("{name}Result")].take())
    }

    /// The request that [`Client::call`] would send.
    pub fn api_request(&self, operation: &str, input: &Value) -> Request {
        let (service, name) = operation.split_once(':').expect("a name like glue:GetTable");
        let json = |prefix: &str| {
            self.request(service, "POST", "/")
                .json(input)
                .header("content-type", "application/x-amz-json-1.1")
                .header("x-amz-target", &format!("{prefix}.{name}"))
        };
        match service {
            "glue" => json("AWSGlue"),
            "athena" => json("AmazonAthena"),
            "lakebinder" => json("Lakebinder"),
            "lakeformation" => self.request(service, "POST", &format!("/{name}")).json(input),
            "iam" | "sts" | "cloudformation" => {
                let mut fields = vec![("Action".to_owned(), name.to_owned())];
                add_fields(&mut fields, "", input);
                self.request(service, "POST", "/").form(&fields)
            }
            _ => panic!("The testkit does not know the protocol of {service}."),
        }
    }

    /// A request to the S3 endpoint, for a path such as `/bucket/key`.
    pub fn s3(&self, method: &str, path: &str) -> Request {
        self.request("s3", method, path)
    }

    /// A request to the Iceberg REST catalog, for a path such as `namespaces/db/tables`.
    pub fn iceberg(&self, method: &str, path: &str) -> Request {
        self.request("glue", method, &format!("/iceberg/v1/{path}"))
    }

    /// Any request, signed for `service`.
    pub fn request(&self, service: &str, method: &str, path: &str) -> Request {
        let signer = (self.credentials.clone(), service.to_owned());
        Request::new(self.address.get(), method, path, Some(signer))
    }
}

/// Flattens a value into fields such as `Parameters.member.1.ParameterKey`.
fn add_fields(fields: &mut Vec<(String, String)>, name: &str, value: &Value) {
    match value {
        Value::Object(members) => members.iter().for_each(|(key, member)| {
            add_fields(fields, format!("{name}.{key}").trim_start_matches('.'), member)
        }),
        Value::Array(items) => items.iter().zip(1..).for_each(|(item, number)| {
            add_fields(fields, &format!("{name}.member.{number}"), item)
        }),
        Value::String(text) => fields.push((name.to_owned(), text.clone())),
        other => fields.push((name.to_owned(), other.to_string())),
    }
}
