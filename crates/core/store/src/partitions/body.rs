//! What a partition's row holds beside its terms.

use std::sync::Arc;

use lakebinder_model::{
    Partition, PartitionDefinition, PartitionId, Properties, Result, StorageDescriptor, Table,
    Timestamp,
};

use super::templates::{Template, TemplateReader, TemplateWriter};
use super::terms::TermEncoder;
use crate::codec::{decode, stored_structs};

pub(super) struct Body {
    pub id: i64,
    created_at: Timestamp,
    /// Only where the identity does not spell them.
    pub values: Option<Vec<String>>,
    /// Absent if the partition has no descriptor.
    template: Option<i64>,
    location_rest: Option<String>,
    /// Absent if all its fields are.
    extras: Option<Extras>,
}

#[derive(Default, PartialEq)]
struct Extras {
    parameters: Option<Properties>,
    storage_parameters: Option<Properties>,
    additional_locations: Option<Vec<String>>,
    last_access_time: Option<Timestamp>,
    last_analyzed_time: Option<Timestamp>,
}

stored_structs! {
    Body { id, created_at, values, template, location_rest, extras }
    Extras { parameters, storage_parameters, additional_locations, last_access_time, last_analyzed_time }
}

impl Body {
    pub fn new(
        table: &Table,
        (id, created_at): (PartitionId, Timestamp),
        definition: &PartitionDefinition,
        templates: &mut TemplateWriter<'_>,
    ) -> Result<Self> {
        let storage = definition.storage.as_ref();
        let (template, rest) =
            storage.map(|storage| Template::extract(table, &definition.values, storage)).unzip();
        let extras = Extras {
            parameters: definition.parameters.clone(),
            storage_parameters: storage.and_then(|storage| storage.parameters.clone()),
            additional_locations: storage.and_then(|storage| storage.additional_locations.clone()),
            last_access_time: definition.last_access_time,
            last_analyzed_time: definition.last_analyzed_time,
        };
        Ok(Self {
            id: id.0,
            created_at,
            values: None,
            template: template.map(|template| templates.id_of(template)).transpose()?,
            location_rest: rest.flatten().map(str::to_owned),
            extras: (extras != Extras::default()).then_some(extras),
        })
    }
}

/// A partition as a scan returns it, before its template is read.
pub(super) struct ScannedPartition {
    pub values: Vec<String>,
    pub body: Body,
    pub bytes: usize,
}

impl ScannedPartition {
    pub fn read(encoder: &TermEncoder, identity: &[u8], stored: &[u8]) -> Result<Self> {
        let mut body: Body = decode(stored)?;
        let values = body.values.take().map_or_else(|| encoder.values_of(identity), Ok)?;
        Ok(Self { values, body, bytes: identity.len() + stored.len() })
    }

    /// The whole partition, and its size with the template counted in.
    pub fn complete(self, templates: &mut TemplateReader<'_>) -> Result<(Partition, usize)> {
        let Self { values, body, bytes } = self;
        let extras = body.extras.unwrap_or_default();
        let template = body.template.map(|id| templates.get(id)).transpose()?;
        let storage = template.map(|(template, _)| StorageDescriptor {
            location: body.location_rest.map(|rest| template.location(&values, &rest)),
            additional_locations: extras.additional_locations,
            parameters: extras.storage_parameters,
            layout: Arc::clone(&template.layout),
        });
        let definition = PartitionDefinition {
            values,
            last_access_time: extras.last_access_time,
            last_analyzed_time: extras.last_analyzed_time,
            storage,
            parameters: extras.parameters,
        };
        let partition =
            Partition { id: PartitionId(body.id), created_at: body.created_at, definition };
        Ok((partition, bytes + template.map_or(0, |(_, bytes)| *bytes)))
    }
}
