//! The services behind the one port, and how a request to each names its operation.

use http::request::Parts;
use lakebinder_model::excerpt;

use crate::error::{AwsError, Code};
use crate::operations::Operation;
use crate::sigv4::header;
use crate::{glue, iam, lakeformation, organizations, own, ram, sts};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Service {
    Glue,
    LakeFormation,
    Iam,
    Sts,
    Organizations,
    Ram,
    /// What AWS has no call for.
    Lakebinder,
}

#[derive(Clone, Copy, PartialEq)]
enum Protocol {
    /// With the prefix of `X-Amz-Target`.
    Json(&'static str),
    Rest,
    Query,
}

impl Service {
    /// By the name in a signature's scope.
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "glue" => Self::Glue,
            "lakeformation" => Self::LakeFormation,
            "iam" => Self::Iam,
            "sts" => Self::Sts,
            "organizations" => Self::Organizations,
            "ram" => Self::Ram,
            own::shapes::SERVICE => Self::Lakebinder,
            _ => return None,
        })
    }

    fn description(self) -> (&'static str, Protocol, &'static [Operation]) {
        match self {
            Self::Glue => ("Glue", Protocol::Json("AWSGlue."), glue::OPERATIONS),
            Self::LakeFormation => ("Lake Formation", Protocol::Rest, lakeformation::OPERATIONS),
            Self::Iam => ("IAM", Protocol::Query, iam::OPERATIONS),
            Self::Sts => ("STS", Protocol::Query, sts::OPERATIONS),
            Self::Organizations => (
                "Organizations",
                Protocol::Json("AWSOrganizationsV20161128."),
                organizations::OPERATIONS,
            ),
            Self::Ram => ("RAM", Protocol::Rest, ram::OPERATIONS),
            Self::Lakebinder => {
                ("lakebinder", Protocol::Json(own::shapes::TARGET_PREFIX), own::OPERATIONS)
            }
        }
    }

    pub fn is_query(self) -> bool {
        self.description().1 == Protocol::Query
    }

    /// Clients may sign for `us-east-1` here, whatever region they are in.
    pub fn is_global(self) -> bool {
        matches!(self, Self::Iam | Self::Sts | Self::Organizations)
    }

    pub fn content_type(self) -> &'static str {
        match self.description().1 {
            Protocol::Json(_) => "application/x-amz-json-1.1",
            Protocol::Rest => "application/json",
            Protocol::Query => "text/xml",
        }
    }

    pub fn operation(self, head: &Parts, body: &[u8]) -> Result<&'static Operation, AwsError> {
        let (title, protocol, operations) = self.description();
        let name = match protocol {
            Protocol::Json(prefix) => {
                let name = header(&head.headers, "x-amz-target")
                    .and_then(|target| target.strip_prefix(prefix));
                let unnamed = || {
                    format!(
                        "The header X-Amz-Target must name an operation, as in {prefix}{}.",
                        operations[0].name
                    )
                };
                name.ok_or_else(|| Code::UnknownOperation.because(unnamed()))?.into()
            }
            Protocol::Rest => head.uri.path().trim_start_matches('/').into(),
            Protocol::Query => form_urlencoded::parse(body)
                .find_map(|(key, value)| (key == "Action").then_some(value))
                .unwrap_or_default(),
        };
        // RAM's paths are its operations in lower case.
        let is_it = |operation: &&Operation| {
            operation.name == name
                || (self == Self::Ram && operation.name.eq_ignore_ascii_case(&name))
        };
        operations.iter().find(is_it).ok_or_else(|| {
            Code::UnknownOperation.because(format!(
                "The {title} operation {} is not implemented by lakebinder.",
                excerpt(&name)
            ))
        })
    }
}
