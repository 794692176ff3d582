use std::sync::Arc;

use lakebinder_model::{
    Column, Layout, SchemaId, SchemaReference, SerDe, Skew, SortColumn, StorageDescriptor,
};

use super::convert::{Convert, conversions};
use super::wire;

conversions! {
    wire::Column = Column { name, r#type, comment, parameters }
    wire::SerDeInfo = SerDe { name, serialization_library, parameters }
    wire::SchemaId = SchemaId { schema_arn, schema_name, registry_name }
    wire::SchemaReference = SchemaReference { schema_id, schema_version_id, schema_version_number }
    wire::Order = SortColumn { column, sort_order }
    wire::SkewedInfo = Skew { skewed_column_names, skewed_column_values, skewed_column_value_location_maps }
}

impl Convert<StorageDescriptor> for wire::StorageDescriptor {
    fn convert(self) -> StorageDescriptor {
        let layout = Layout {
            columns: self.columns.convert(),
            input_format: self.input_format,
            output_format: self.output_format,
            compressed: self.compressed.unwrap_or_default(),
            number_of_buckets: self.number_of_buckets.unwrap_or_default(),
            serde_info: self.serde_info.convert(),
            bucket_columns: self.bucket_columns,
            sort_columns: self.sort_columns.unwrap_or_default().convert(),
            skewed_info: self.skewed_info.convert(),
            stored_as_sub_directories: self.stored_as_sub_directories.unwrap_or_default(),
            schema_reference: self.schema_reference.convert(),
        };
        let Self { location, additional_locations, parameters, .. } = self;
        StorageDescriptor { location, additional_locations, parameters, layout: Arc::new(layout) }
    }
}

impl Convert<wire::StorageDescriptor> for Layout {
    fn convert(self) -> wire::StorageDescriptor {
        wire::StorageDescriptor {
            columns: self.columns.convert(),
            input_format: self.input_format,
            output_format: self.output_format,
            compressed: Some(self.compressed),
            number_of_buckets: Some(self.number_of_buckets),
            serde_info: self.serde_info.convert(),
            bucket_columns: self.bucket_columns,
            sort_columns: Some(self.sort_columns.convert()),
            skewed_info: self.skewed_info.convert(),
            stored_as_sub_directories: Some(self.stored_as_sub_directories),
            schema_reference: self.schema_reference.convert(),
            ..Default::default()
        }
    }
}

impl Convert<wire::StorageDescriptor> for StorageDescriptor {
    fn convert(self) -> wire::StorageDescriptor {
        let Self { location, additional_locations, parameters, layout } = self;
        wire::StorageDescriptor {
            location,
            additional_locations,
            parameters,
            ..Arc::unwrap_or_clone(layout).convert()
        }
    }
}
