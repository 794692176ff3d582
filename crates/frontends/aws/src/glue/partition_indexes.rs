use lakebinder_catalog::{Catalog, IndexDefinition};
use lakebinder_model::{
    BackfillError, Caller, Error, IndexKey, InvalidIndexValue, PartitionIndex, Result,
};

use super::convert::{Convert, conversions};
use super::{Done, table_of, wire};

conversions! {
    IndexKey => wire::KeySchemaElement { name, r#type }
}

impl Convert<IndexDefinition> for wire::PartitionIndex {
    fn convert(self) -> IndexDefinition {
        IndexDefinition { name: self.index_name, keys: self.keys }
    }
}

pub(super) fn create(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::CreatePartitionIndexRequest,
) -> Result<Done> {
    catalog.partitions().create_partition_index(
        caller,
        &table_of!(request)?,
        &request.partition_index.convert(),
    )?;
    Ok(Done {})
}

pub(super) fn list(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::GetPartitionIndexesRequest,
) -> Result<wire::GetPartitionIndexesResponse> {
    if request.next_token.is_some_and(|token| !token.is_empty()) {
        return Err(Error::invalid(
            "Invalid token value: this list has one page, and so no NextToken.",
        ));
    }
    let indexes = catalog.partitions().list_partition_indexes(caller, &table_of!(request)?)?;
    Ok(wire::GetPartitionIndexesResponse {
        partition_index_descriptor_list: Some(indexes.into_iter().map(render).collect()),
        next_token: None,
    })
}

pub(super) fn delete(
    catalog: &Catalog,
    caller: &Caller,
    request: wire::DeletePartitionIndexRequest,
) -> Result<Done> {
    catalog.partitions().delete_partition_index(
        caller,
        &table_of!(request)?,
        &request.index_name,
    )?;
    Ok(Done {})
}

fn render(index: PartitionIndex) -> wire::PartitionIndexDescriptor {
    let is_active = index.is_active();
    wire::PartitionIndexDescriptor {
        index_name: index.name,
        keys: index.keys.convert(),
        index_status: if is_active { "ACTIVE" } else { "FAILED" }.to_owned(),
        backfill_errors: (!is_active)
            .then(|| index.backfill_errors.into_iter().map(render_error).collect()),
    }
}

fn render_error(error: BackfillError) -> wire::BackfillError {
    let code = match error.reason {
        InvalidIndexValue::WrongType => "INVALID_PARTITION_TYPE_DATA_ERROR",
        InvalidIndexValue::Missing => "MISSING_PARTITION_VALUE_ERROR",
        InvalidIndexValue::ReservedCharacter => "UNSUPPORTED_PARTITION_CHARACTER_ERROR",
    };
    let partitions = error.partitions.into_iter().map(|values| wire::PartitionValueList { values });
    wire::BackfillError { code: Some(code.to_owned()), partitions: Some(partitions.collect()) }
}
